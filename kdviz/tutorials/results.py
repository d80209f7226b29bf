"""What the live experiments give the pages. Reading it needs no PyTorch."""

from dataclasses import dataclass

from PIL import Image

from kdviz.entropy.result import EntropyMap
from kdviz.grid import Floats


@dataclass(frozen=True, eq=False)
class Disturbance:
    """Noise on a region of a photo.

    clean, noisy: the feature without it, and under the one draw that `picture` shows.
    here, elsewhere: D under noise on the region, and on as many other cells, if there are so many.
    """

    picture: Image.Image
    clean: Floats
    noisy: Floats
    cells: int
    here: float
    elsewhere: float | None


@dataclass(frozen=True, eq=False)
class Normalised:
    """One channel of one batch on its way through the layer, and what the real layer has stored."""

    x: Floats
    mu: float
    v: float
    x_hat: Floats
    y: Floats
    undoing_gamma: float  # √(v + ε)
    running_mean: float
    running_var: float
    gamma: float
    beta: float


@dataclass(frozen=True, eq=False)
class Runner:
    """One network of the race so far. `field` is its probability of class 1 over the plane."""

    steps: list[int]
    accuracy: list[float]
    field: Floats
    diverged: bool


@dataclass(frozen=True, eq=False)
class Race:
    """`points` are held out from training. The fields span the plane from −`reach` to `reach`."""

    last_step: int
    reach: float
    points: Floats
    classes: Floats
    normed: Runner
    plain: Runner


@dataclass(frozen=True, eq=False)
class Drift:
    """One layer's running mean and the root of its running variance, as epochs × channels."""

    name: str
    role: str
    epochs: list[int]
    means: Floats
    deviations: Floats


@dataclass(frozen=True, eq=False)
class TrainModeMaps:
    """A photo's map in train mode: among its own noisy copies, and beside another photo."""

    alone: EntropyMap
    in_company: EntropyMap
