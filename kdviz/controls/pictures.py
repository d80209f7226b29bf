"""What the controls take from a picture alone: its edges, and the picture with cells removed."""

import cv2
import numpy as np
from PIL import Image

from kdviz.grid import Cells, Floats, cell_means, spread

INPAINT_RADIUS = 3  # pixels


def edges(picture: Image.Image) -> Floats:
    """Each cell's mean absolute Laplacian."""
    return cell_means(np.abs(cv2.Laplacian(np.asarray(picture.convert("L")), cv2.CV_64F)))


def painted_out(picture: Image.Image, cells: Cells) -> Image.Image:
    """The cells filled in from their surroundings, by Telea's inpainting."""
    mask = spread(cells, picture.height, picture.width).astype(np.uint8)
    return Image.fromarray(
        cv2.inpaint(np.asarray(picture), mask, INPAINT_RADIUS, cv2.INPAINT_TELEA)
    )
