"""One layer of one network on one image, as the solvers see it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from itertools import chain

import numpy as np
import torch
from torch import nn

from kdviz.errors import KdvizError, NoMapError
from kdviz.grid import GRID, Floats, cell_index
from kdviz.networks.devices import full_precision
from kdviz.networks.layers import evaluating, tap

# Pixels in one batch. A CPU is quickest while the activations stay near its cache.
CPU_PIXELS, GPU_PIXELS = 8 * 224**2, 32 * 224**2


class Probe:
    """Draws noise, gives the feature's change under it, and counts the passes spent."""

    def __init__(
        self, model: nn.Module, image: torch.Tensor, layer: str, relu: bool, seed: int
    ) -> None:
        self.layer, self.relu, self.image = layer, relu, image
        self.passes = 0.0
        self.random = torch.Generator(image.device).manual_seed(seed)
        self.resampler = np.random.default_rng(seed)
        budget = CPU_PIXELS if image.device.type == "cpu" else GPU_PIXELS
        self.batch = max(2, min(96, budget // image[0].numel()))
        self.rows, self.columns = (
            torch.from_numpy(np.eye(GRID, dtype=np.float32)[cell_index(length)]).to(image.device)
            for length in image.shape[1:]
        )

        self.output_of = tap(model, layer, image[None])
        twins = torch.stack([image, image])
        with torch.no_grad():
            one = self.output_of(image[None])
            try:
                self.layout = torch.channels_last  # quicker convolutions
                two = self.output_of(twins.contiguous(memory_format=self.layout))
            except RuntimeError:  # the model uses `view`, which needs the plain layout
                self.layout = torch.contiguous_format
                two = self.output_of(twins)
        grown = [
            axis for axis, (a, b) in enumerate(zip(one.shape, two.shape, strict=False)) if a != b
        ]
        if not grown:
            raise self.unmoved()
        self.batch_axis = grown[0]
        self.clean, twin = self._flatten(two, 2)
        self.require_finite(self.clean)
        if (self.clean - twin).norm() > 1e-4 * self.clean.norm():
            raise KdvizError(
                f"Layer {layer!r} gives two outputs for one image, even in eval mode. "
                "Look for dropout or sampling that ignores `self.training`."
            )

    def noise(self, count: int) -> torch.Tensor:
        """ε: standard normal, count × C × H × W."""
        shape = (count, *self.image.shape)
        return torch.randn(shape, generator=self.random, device=self.image.device)

    def pixels(self, cells: Floats) -> torch.Tensor:
        """16 × 16 values spread over H × W."""
        values = torch.from_numpy(cells.astype(np.float32)).to(self.image.device)
        return self.rows @ values @ self.columns.T

    def cells(self, values: torch.Tensor) -> Floats:
        """N × C × H × W summed over each cell's pixels and channels, to N × 16 × 16."""
        sums = self.rows.T @ values.sum(dim=1) @ self.columns
        self.require_finite(sums)
        return np.asarray(sums.cpu().numpy(), dtype=np.float64)

    def change(self, noise: torch.Tensor) -> torch.Tensor:
        """f(x + noise) − f(x), N × features."""
        self.passes += len(noise) / 2
        noisy = (self.image + noise).contiguous(memory_format=self.layout)
        return self._flatten(self.output_of(noisy), len(noise)).sub(self.clean)

    def gradient(
        self, change: torch.Tensor, noise: torch.Tensor, along: torch.Tensor, again: bool = False
    ) -> torch.Tensor:
        """The input gradient of `along` · f. `again` keeps the graph for one more."""
        if not change.requires_grad:
            raise KdvizError(
                f"No gradient flows from layer {self.layer!r} back to the image. "
                "Look for `detach` or `no_grad` in the network's forward pass."
            )
        self.passes += len(noise) / 2
        return torch.autograd.grad(change, noise, along, retain_graph=again)[0]

    def changes(self, sigma: float | Floats, count: int) -> Iterator[torch.Tensor]:
        """Batches of f(x + noise) − f(x), for `count` draws of noise."""
        size = sigma if isinstance(sigma, float) else self.pixels(sigma)
        for batch in portions(count, self.batch):
            yield self.change(size * self.noise(batch)).detach()

    def distortions(self, changes: Iterable[torch.Tensor]) -> Floats:
        """The squared norm of each change. Their mean is D."""
        squares = torch.cat([batch.square().sum(dim=1) for batch in changes])
        self.require_finite(squares)
        if squares.mean() <= (3e-7 * self.clean.norm()) ** 2:  # float32 rounding, no more
            raise self.unmoved()
        return np.asarray(squares.cpu().numpy(), dtype=np.float64)

    def require_finite(self, values: torch.Tensor) -> None:
        if not values.isfinite().all():
            raise NoMapError(
                f"Layer {self.layer!r} gives values that are not finite. "
                "The weights may have diverged, or the normalisation may be wrong."
            )

    def unmoved(self) -> NoMapError:
        return NoMapError(
            f"Layer {self.layer!r} does not move under noise, so it has no entropy map here. "
            "Its units may be dead or saturated: try an earlier layer or another checkpoint."
        )

    def _flatten(self, output: torch.Tensor, count: int) -> torch.Tensor:
        features = output.movedim(self.batch_axis, 0).reshape(count, -1)
        return features.relu() if self.relu else features


def portions(total: int, most: int) -> list[int]:
    """`total` cut into the fewest near-equal parts of at most `most`."""
    parts = -(-total // most)
    return [(total + part) // parts for part in range(parts)]


@contextmanager
def probing(
    model: nn.Module, image: torch.Tensor, layer: str, relu: bool, seed: int, device: torch.device
) -> Iterator[Probe]:
    """A probe in float32 on `device`, whatever the caller's modes. The model is left as it was."""
    with torch.inference_mode(False), torch.enable_grad(), full_precision(device):
        if any(
            t.device != device
            or t.is_inference()
            or (t.is_floating_point() and t.element_size() != 4)
            for t in chain(model.parameters(), model.buffers())
        ):
            model = deepcopy(model).float().to(device)
        with evaluating(model):
            yield Probe(model, image.detach().float().to(device).clone(), layer, relu, seed)
