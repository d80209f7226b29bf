"""Model-labelled foregrounds as the store keeps them: one record for each image."""

import base64
import io

import numpy as np
from PIL import Image

from kdviz.data.regions import Mask

MODEL_LABELLED = "model-labelled foreground"  # the kind of record


def packed(mask: Mask) -> str:
    """A PNG file, in base64."""
    Image.fromarray(mask).save(file := io.BytesIO(), "png")
    return base64.b64encode(file.getvalue()).decode()


def unpacked(text: str) -> Mask:
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(text)), formats=["png"]))
