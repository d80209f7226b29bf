"""What "Paint it out" shows. Reading it needs no PyTorch."""

from dataclasses import dataclass

from PIL import Image

from kdviz.grid import Cells
from kdviz.networks.prediction import Prediction


@dataclass(frozen=True, eq=False)
class Removal:
    """A photo with some cells painted out, and what a network makes of that.

    movement: how far the feature moved, as a share of its length.
    before, after: the probability of the whole photo's top class, on that photo and on this one.
    """

    picture: Image.Image
    cells: Cells
    movement: float
    prediction: Prediction
    before: float
    after: float
