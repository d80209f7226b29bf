"""One layer of one network on some images, as the solvers see it."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from kdviz.entropy.batches import fitting_batch, portions, to_device
from kdviz.entropy.schedule import BOOTSTRAP_REPLICATES
from kdviz.entropy.shortcuts import shortcuts
from kdviz.errors import KdvizError, NoMapError
from kdviz.grid import GRID, Floats, cell_index
from kdviz.networks.devices import full_precision, is_out_of_memory, within_memory
from kdviz.networks.layers import evaluating, tap

Counts = NDArray[np.int_]  # one whole number an image
Stage = tuple[int, ...]  # names a place in a solver's work, and with the seed the noise drawn there


@dataclass(frozen=True)
class Draws:
    """The samples in one batch: for each, its image, its ε, and random signs as asked for."""

    owners: Tensor
    slots: Tensor
    epsilon: Tensor
    signs: Tensor


class Probe:
    """Draws noise, gives the feature's change under it, and counts each image's passes.

    The k-th sample of a stage is the same noise for every image. So a map does not depend on what
    shares its batch, nor on the batch's size.
    """

    def __init__(self, model: nn.Module, images: Tensor, layer: str, relu: bool, seed: int) -> None:
        self.layer, self.relu, self.images, self.seed = layer, relu, images, seed
        self.device, self.everyone = images.device, np.ones(len(images), dtype=int)
        self.passes = np.zeros(len(images))
        self.report: Callable[[], None] = lambda: None  # called before each batch
        self._random = torch.Generator(self.device)
        self._rows, self._columns = (
            to_device(np.eye(GRID)[cell_index(length)], self.device) for length in images.shape[2:]
        )

        self.output_of = tap(model, layer, images[:1])
        twins = images[[0, 0]]
        with torch.no_grad():
            one = self.output_of(images[:1])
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
            raise self.no_movement()
        self._batch_axis = grown[0]
        self.clean = self._flatten(two, 2)[:1]
        self.require_finite(self.clean.cpu().numpy())
        if (self._flatten(two, 2) - self.clean).norm() > 1e-4 * self.clean.norm():
            raise KdvizError(
                f"Layer {layer!r} gives two outputs for one image, even in eval mode. "
                "Look for dropout or sampling that ignores `self.training`."
            )
        self.batch = fitting_batch(self.features, images[0])
        if len(images) > 1:
            self.clean = self.for_samples(
                (), self.everyone, lambda d: self.features(images[d.owners])
            )[:, 0]

    def features(self, images: Tensor) -> Tensor:
        """f, as images × features."""
        output = self.output_of(images.contiguous(memory_format=self.layout))
        return self._flatten(output, len(images))

    def change(self, owners: Tensor, noise: Tensor) -> Tensor:
        """f(x + noise) − f(x), as samples × features."""
        return self.features(self.images[owners] + noise) - self.clean[owners]

    def gradient(self, change: Tensor, noise: Tensor, along: Tensor, again: bool = False) -> Tensor:
        """The input gradient of `along` · f. `again` keeps the graph for one more."""
        if not change.requires_grad:
            raise KdvizError(
                f"No gradient flows from layer {self.layer!r} back to the image. "
                "Look for `detach` or `no_grad` in the network's forward pass."
            )
        return torch.autograd.grad(change, noise, along, retain_graph=again)[0]

    def pixels(self, cells: Tensor) -> Tensor:
        """N × 16 × 16 values spread to N × 1 × H × W."""
        return (self._rows @ cells @ self._columns.T)[:, None]

    def cells(self, values: Tensor) -> Tensor:
        """N × C × H × W summed over each cell's pixels and channels, to N × 16 × 16."""
        return self._rows.T @ values.sum(dim=1) @ self._columns

    def for_samples(
        self,
        stage: Stage,
        counts: Counts,
        work: Callable[[Draws], Tensor],
        passes: float = 0,
        width: int = 1,
        signs: int = 0,
    ) -> Tensor:
        """`work` on so many samples of each image, as images × samples × …, padded with zeros.

        A sample costs `passes`, takes `width` places in a batch and gets so many random `signs`.
        """
        slots, owners = np.nonzero(np.arange(counts.max())[:, None] < counts)
        results: list[Tensor] = []
        done = 0
        while done < len(slots):
            self.report()
            size = portions(len(slots) - done, max(1, self.batch // width))[0]
            part = slice(done, done + size)
            try:
                results.append(work(self._draw(stage, owners[part], slots[part], signs)).detach())
                done += size
            except RuntimeError as error:
                if size == 1 or not is_out_of_memory(error):
                    raise
                self.batch = size * width // 2
        self.passes += passes * counts
        values = torch.cat(results)
        padded = values.new_zeros(len(counts), int(counts.max()), *values.shape[1:])
        padded[to_device(owners, self.device), to_device(slots, self.device)] = values
        return padded

    def changes(self, stage: Stage, sigma: Tensor, counts: Counts, squared: bool = False) -> Tensor:
        """f(x + noise) − f(x) for each sample or, `squared`, its squared norm, whose mean is D."""

        def work(d: Draws) -> Tensor:
            change = self.change(d.owners, self.pixels(sigma[d.owners]) * d.epsilon)
            return change.square().sum(dim=1) if squared else change

        return self.for_samples(stage, counts, work, passes=0.5)

    def bootstrap_means(self, stage: Stage, samples: Tensor, counts: Counts) -> Tensor:
        """Images × replicates × …: first each image's mean over its samples, then resampled means.

        This is a wild bootstrap: each sample's deviation from the mean gets a random sign.
        """
        drawn = np.random.default_rng([self.seed, *stage]).random(
            (samples.shape[1], BOOTSTRAP_REPLICATES)
        )
        signs = np.where(drawn < 0.5, -1.0, 1.0).T * (np.arange(BOOTSTRAP_REPLICATES) > 0)[:, None]
        real, n = (np.arange(samples.shape[1]) < counts[:, None])[:, None], counts.clip(2)
        n = n[:, None, None]
        centred = signs - (signs * real).sum(axis=2, keepdims=True) / n
        weights = real * (1 / n + centred / np.sqrt(n * (n - 1)))
        return torch.einsum("itn,in...->it...", to_device(weights, self.device), samples)

    def require_moved(self, distortions: Floats) -> None:
        """`distortions` is each image's D."""
        self.require_finite(distortions)
        rounding = (3e-7 * self.clean.norm(dim=1).cpu().numpy()) ** 2  # of float32
        if (distortions <= rounding).any():
            raise self.no_movement()

    def require_finite(self, values: Floats) -> None:
        if not np.isfinite(values).all():
            raise NoMapError(
                f"Layer {self.layer!r} gives values that are not finite. "
                "The weights may have diverged, or the normalisation may be wrong."
            )

    def no_movement(self) -> NoMapError:
        return NoMapError(
            f"Layer {self.layer!r} does not move under noise, so it has no entropy map here. "
            "Its units may be dead or saturated: try an earlier layer or another checkpoint."
        )

    def _draw(self, stage: Stage, owners: Counts, slots: Counts, signs: int) -> Draws:
        shape = self.images.shape[1:]
        normal = self.images.new_empty(int(slots[-1] - slots[0]) + 1, math.prod(shape) + signs)
        for slot, row in enumerate(normal, slots[0]):
            seed = np.random.SeedSequence([self.seed, len(stage), *stage, slot]).generate_state(1)
            row.normal_(generator=self._random.manual_seed(int(seed[0])))
        places = to_device(slots, self.device)
        epsilon, extra = normal[places - int(slots[0])].split([math.prod(shape), signs], dim=1)
        return Draws(
            to_device(owners, self.device), places, epsilon.unflatten(1, shape), extra.sign()
        )

    def _flatten(self, output: Tensor, count: int) -> Tensor:
        features = output.movedim(self._batch_axis, 0).reshape(count, -1)
        return features.relu() if self.relu else features


@contextmanager
def probing(
    model: nn.Module,
    images: Tensor,
    layer: str,
    relu: bool,
    seed: int,
    device: torch.device,
    quick: bool = False,
) -> Iterator[Probe]:
    """A probe in float32 on `device`, whatever the caller's modes. The model is left as it was.

    `quick` passes take the shortcuts, which pay from some dozens of passes on.
    """
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        full_precision(device),
        within_memory(device),
    ):
        if any(
            t.device != device
            or t.is_inference()
            or (t.is_floating_point() and t.element_size() != 4)
            for t in chain(model.parameters(), model.buffers())
        ):
            model = deepcopy(model).float().to(device)
        with evaluating(model):
            probe = Probe(model, images.detach().float().to(device).clone(), layer, relu, seed)
            trial = (model, probe.features, probe.images[:1], probe.clean[:1])
            with shortcuts(*trial) if quick else nullcontext():
                yield probe
