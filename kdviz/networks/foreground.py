"""A model-labelled foreground, for a photo that has none.

DINOv2's patches are split in two by a normalised cut, after Wang et al.'s TokenCut (CVPR 2022).
Every patch that touches the object falls on its side, so GrabCut then draws the outline within.
"""

import cv2
import numpy as np
from PIL import Image
from scipy.linalg import eigh

from kdviz.data.grabcut import refine
from kdviz.data.images import resized
from kdviz.data.regions import Mask
from kdviz.errors import KdvizError
from kdviz.grid import GRID, Floats, Singles
from kdviz.networks.dino import SIDE, Patches

LINKED = 0.2  # the cosine above which two patches are linked
LIKELY, SURE, TRIM = 7, 21, 2  # pixels inside the cut's outline; and off GrabCut's


def find_object(picture: Image.Image, patches: Patches) -> Mask:
    """The mask of the main object, on the picture squeezed to a square."""
    side = normalised_cut(patches.tokens, patches.attention).reshape(GRID, GRID).astype(np.float32)
    rough = cv2.resize(side, (SIDE, SIDE), interpolation=cv2.INTER_LINEAR) > 0
    try:
        reach = rough & ~_eroded(rough, SURE)
        return _eroded(refine(resized(picture, SIDE), _eroded(rough, LIKELY), reach), TRIM)
    except KdvizError:  # too little object or background for GrabCut
        return rough


def normalised_cut(patches: Singles, attention: Singles) -> Floats:
    """For each patch a value that is above 0 on the object: the side with more attention."""
    unit = patches / np.linalg.norm(patches, axis=1, keepdims=True)
    links = np.where(unit @ unit.T > LINKED, 1, 1e-5)
    degrees = np.diag(links.sum(axis=1))
    vector = eigh(degrees - links, degrees, subset_by_index=[1, 1])[1][:, 0]
    for _ in range(20):  # until 0 lies halfway between the two sides' means
        vector = vector - (vector[vector > 0].mean() + vector[vector <= 0].mean()) / 2
    is_object = attention[vector > 0].mean() > attention[vector <= 0].mean()
    return np.asarray(vector if is_object else -vector)


def _eroded(mask: Mask, radius: int) -> Mask:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
    return np.asarray(cv2.erode(mask.astype(np.uint8), disc) > 0)
