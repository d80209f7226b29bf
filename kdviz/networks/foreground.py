"""A model-labelled foreground, for a photo that has none.

DINOv2's patches are split in two by a normalised cut, after Wang et al.'s TokenCut (CVPR 2022).
Every patch that touches the object falls on its side, so GrabCut then draws the outline within.
"""

from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from scipy.linalg import eigh

from kdviz.data.grabcut import refine
from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD, normalise, resized
from kdviz.data.regions import Mask
from kdviz.errors import KdvizError
from kdviz.grid import Floats
from kdviz.networks.huggingface import transformers_for

MODEL, SIDE, PATCHES = "facebook/dinov2-small", 224, 16
LINKED = 0.2  # the cosine above which two patches are linked
LIKELY, SURE, TRIM = 7, 21, 2  # pixels inside the cut's outline; and off GrabCut's


class ForegroundModel:
    def __init__(self, device: torch.device) -> None:
        transformers = transformers_for("A model-labelled foreground")
        try:
            model = transformers.AutoModel.from_pretrained(MODEL, attn_implementation="eager")
        except OSError:
            raise KdvizError(
                f"Cannot download {MODEL}, which finds foregrounds. Try again while online."
            ) from None
        self._model: Any = model.eval().to(device)
        self._device = device

    def mask(self, picture: Image.Image) -> Mask:
        """On the square view of the picture."""
        image = torch.from_numpy(normalise(picture, SIDE, IMAGENET_MEAN, IMAGENET_STD))
        with torch.no_grad():
            output = self._model(image[None].to(self._device), output_attentions=True)
        patches = output.last_hidden_state[0, 1:].cpu().numpy()
        attention = output.attentions[-1][0, :, 0, 1:].mean(dim=0).cpu().numpy()
        side = normalised_cut(patches, attention).reshape(PATCHES, PATCHES).astype(np.float32)
        rough = cv2.resize(side, (SIDE, SIDE), interpolation=cv2.INTER_LINEAR) > 0
        try:
            reach = rough & ~_eroded(rough, SURE)
            return _eroded(refine(resized(picture, SIDE), _eroded(rough, LIKELY), reach), TRIM)
        except KdvizError:  # too little object or background for GrabCut
            return rough


def normalised_cut(patches: Floats, attention: Floats) -> Floats:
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
