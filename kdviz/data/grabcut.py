"""From a rough foreground to the object's outline, with OpenCV's GrabCut."""

import cv2
import numpy as np
from PIL import Image

from kdviz.data.regions import Mask
from kdviz.errors import KdvizError

ITERATIONS = 4


def refine(picture: Image.Image, rough: Mask, reach: Mask | None = None) -> Mask:
    """Start from `rough`, and decide anew the pixels in `reach`, by default those of `rough`."""
    if rough.sum() < 25 or (~rough).sum() < 25:
        raise KdvizError(
            "GrabCut needs both object and background. Draw a box with room around it."
        )
    labels = np.where(
        rough if reach is None else reach,
        np.where(rough, cv2.GC_PR_FGD, cv2.GC_PR_BGD),
        np.where(rough, cv2.GC_FGD, cv2.GC_BGD),
    ).astype(np.uint8)
    cv2.setRNGSeed(0)
    colour_models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(
        np.asarray(picture), labels, (0, 0, 0, 0), *colour_models, ITERATIONS, cv2.GC_INIT_WITH_MASK
    )
    refined = np.isin(labels, (cv2.GC_FGD, cv2.GC_PR_FGD))
    if not refined.any():
        raise KdvizError("GrabCut found no object in the box. Keep the box, or click cells.")
    return refined
