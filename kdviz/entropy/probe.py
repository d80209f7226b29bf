"""One layer of one network on some images, as the solvers see it."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from kdviz.entropy.batches import fitting_batch, portions, to_device
from kdviz.entropy.fusing import fusing
from kdviz.entropy.precision import suits_bfloat16
from kdviz.entropy.result import CLOSED_FORM, LEAST_CONTRAST, Request
from kdviz.entropy.schedule import BOOTSTRAP_REPLICATES
from kdviz.entropy.sketch import sketch
from kdviz.errors import KdvizError, NoMapError
from kdviz.grid import GRID, Floats, cell_index
from kdviz.networks.devices import (
    copied,
    full_precision,
    is_out_of_memory,
    is_ready_on,
    layout_on,
    moved,
    unwrapped,
    within_memory,
)
from kdviz.networks.layers import tap
from kdviz.networks.running import evaluating

Counts = NDArray[np.int_]  # one whole number an image
Stage = tuple[int, ...]  # names a place in a solver's work, and with the seed the noise drawn there


@dataclass(frozen=True)
class Draws:
    """The samples in one batch.

    owners, slots: for each, the index of its image and its number among that image's samples.
    images: x, or with grain x + g. epsilon: standard normal noise of that shape. signs: random ±1.
    """

    owners: Tensor
    slots: Tensor
    images: Tensor
    epsilon: Tensor
    signs: Tensor


class Probe:
    """Draws noise, gives the feature's change under it, and counts each image's passes.

    Noise follows from the seed, the stage and the sample's number, and with grain also from the
    photo's name. So a map does not depend on what shares its batch, nor on the batch's size.
    """

    def __init__(
        self, model: nn.Module, images: Tensor, layer: str, request: Request, names: Sequence[str]
    ) -> None:
        """`names` identify the photos. Without them, the images' own values do."""
        self.layer, self.images = layer, images
        self.relu, self.seed, self.grain = request.relu, request.seed, request.grain
        self.grain_sizes = self.grain * contrast(images)[:, None, None, None]
        self._photo_seeds: list[tuple[int, ...]] = [()] * len(images)
        if self.grain:
            identities = [name.encode() for name in names] or images.cpu().contiguous().numpy()
            self._photo_seeds = [(zlib.crc32(identity),) for identity in identities]
        self.device, self.everyone = images.device, np.ones(len(images), dtype=int)
        self.passes = np.zeros(len(images))
        self.report: Callable[[], None] = lambda: None  # called before each batch
        self._random = torch.Generator(self.device)
        self._rows, self._columns = (
            to_device(np.eye(GRID)[cell_index(length)], self.device) for length in images.shape[2:]
        )
        self.bfloat16 = suits_bfloat16(model, self.device, self.grain)

        self.output_of = tap(model, layer, images[:1])
        if request.preview and request.algorithm == CLOSED_FORM:
            sketch(self.output_of, images, self.grain_sizes, request)
        twins = images[[0, 0]]
        with torch.no_grad():
            one = self.output_of(images[:1])
            try:
                self.layout = layout_on(self.device)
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
        if len(images) > 1 and not self.grain:  # with grain, it gives only a width and a scale
            self.clean = self.for_samples(
                (), self.everyone, lambda d: self.features(d.images), with_grain=False
            )[:, 0]

    def features(self, images: Tensor) -> Tensor:
        """f, as images × features."""
        output = self.output_of(images.contiguous(memory_format=self.layout))
        return self._flatten(output, len(images))

    def change(self, d: Draws, noise: Tensor) -> Tensor:
        """f(x + g + noise) − f(x + g), as rows × features. g is the grain, or 0.

        `noise` has a row for each sample, or several such blocks of rows.
        """
        blocks = len(noise) // len(d.images)
        before = self.features(d.images) if self.grain else self.clean[d.owners]
        return self.features(d.images.repeat(blocks, 1, 1, 1) + noise) - before.repeat(blocks, 1)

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
        with_grain: bool = True,
    ) -> Tensor:
        """`work` on so many samples of each image, as images × samples × …, padded with zeros.

        A sample costs `passes`, takes `width` places in a batch and gets so many random `signs`.
        Grain adds the half pass that `change` spends on f(x + g).
        """
        grainy = with_grain and self.grain > 0
        slots, owners = np.nonzero(np.arange(counts.max())[:, None] < counts)
        results: list[Tensor] = []
        done = 0
        while done < len(slots):
            self.report()
            size = portions(len(slots) - done, max(1, self.batch // width))[0]
            part = slice(done, done + size)
            try:
                draws = self._draw(stage, owners[part], slots[part], signs, grainy)
                results.append(work(draws).detach())
                done += size
            except RuntimeError as error:
                if size == 1 or not is_out_of_memory(error):
                    raise
                self.batch = size * width // 2
        self.passes += (passes + 0.5 if grainy else passes) * counts
        values = torch.cat(results)
        padded = values.new_zeros(len(counts), int(counts.max()), *values.shape[1:])
        padded[to_device(owners, self.device), to_device(slots, self.device)] = values
        return padded

    def changes(self, stage: Stage, sigma: Tensor, counts: Counts, squared: bool = False) -> Tensor:
        """f(x + noise) − f(x) for each sample or, `squared`, its squared norm, whose mean is D."""

        def work(d: Draws) -> Tensor:
            change = self.change(d, self.pixels(sigma[d.owners]) * d.epsilon)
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

    def _draw(self, stage: Stage, owners: Counts, slots: Counts, signs: int, grainy: bool) -> Draws:
        shape = self.images.shape[1:]
        size = math.prod(shape)
        samples = [(slot, *self._photo_seeds[i]) for i, slot in zip(owners, slots, strict=True)]
        rows = {sample: row for row, sample in enumerate(dict.fromkeys(samples))}
        normal = self.images.new_empty(len(rows), size + signs + (size if grainy else 0))
        for sample, row in zip(rows, normal, strict=True):
            entropy = [self.seed, len(stage), *stage, *sample]
            seed = np.random.SeedSequence(entropy).generate_state(1)
            row.normal_(generator=self._random.manual_seed(int(seed[0])))
        normal = normal[to_device(np.array([rows[sample] for sample in samples]), self.device)]
        epsilon, extra, grain = normal.tensor_split([size, size + signs], dim=1)
        whose = to_device(owners, self.device)
        images = self.images[whose]
        if grainy:
            images = images + self.grain_sizes[whose] * grain.unflatten(1, shape)
        places = to_device(slots, self.device)
        return Draws(whose, places, images, epsilon.unflatten(1, shape), extra.sign())

    def _flatten(self, output: Tensor, count: int) -> Tensor:
        features = output.movedim(self._batch_axis, 0).reshape(count, -1)
        return features.relu() if self.relu else features


def contrast(images: Tensor) -> Tensor:
    """c = max(0.4, √(the mean over channels of the variance)), for each normalised image."""
    return images.var(dim=(2, 3)).mean(dim=1).sqrt().clamp(min=LEAST_CONTRAST)


@contextmanager
def probing(
    model: nn.Module,
    images: Tensor,
    layer: str,
    request: Request,
    device: torch.device,
    quick: bool = False,
    names: Sequence[str] = (),
) -> Iterator[Probe]:
    """A probe in float32 on `device`, whatever the caller's modes. The model is left as it was.

    `quick` passes fuse batch norm into the convolutions, which pays from some dozens of passes on.
    """
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        full_precision(device),
        within_memory(device),
    ):
        model = unwrapped(model)
        # Weights in channels last would bring that layout back to a GPU's activations.
        is_plain = device.type == "cpu" or all(w.is_contiguous() for w in model.parameters())
        if not is_plain:
            model = copied(model).to(memory_format=layout_on(device))
        if not is_ready_on(model, device):
            model = moved(copied(model), device)
        with evaluating(model, rounding=False):
            probe = Probe(model, images.detach().float().to(device).clone(), layer, request, names)
            trial = (model, probe.features, probe.images[:1], probe.clean[:1])
            with fusing(*trial) if quick else nullcontext():
                yield probe
