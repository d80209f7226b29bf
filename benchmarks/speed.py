"""`fast` against `reference` and Captum for ResNet-18 at 224 px, all timed in this one run.

    python benchmarks/speed.py [WORD ...]

It exits with 1 if a target is missed. With words, it compares the
two methods on the cases of those names, and times `reference` on a few of its steps only.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from cases import Case, Subject, cases, hardware

from kdviz.entropy.probe import Probe
from kdviz.entropy.result import Request, rms
from kdviz.entropy.solve import entropy_maps
from kdviz.grid import GRID

QUICKER, BOUND, INSIDE, FIRST = 100, 0.05, 0.85, 0.25
SEEDS = range(30, 38)  # lower ones served to tune the solver
BATCHES = (2, 4, 8, 24)
TIMED_STEPS = 3
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Run:
    """`inside` is the share of the time in the network's passes."""

    seconds: float
    passes: float
    error: float
    inside: float


@contextmanager
def passes_timed() -> Iterator[list[float]]:
    seconds: list[float] = []

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **options: Any) -> Any:
            began, result = time.perf_counter(), method(*args, **options)
            seconds.append(time.perf_counter() - began)
            return result

        return call

    with patch.multiple(Probe, features=timed(Probe.features), gradient=timed(Probe.gradient)):
        yield seconds


def run(case: Case, subject: Subject, request: Request) -> Run:
    network, image, layer = subject
    with passes_timed() as inside:
        began = time.perf_counter()
        (found,) = entropy_maps(network, image[None], layer, request, CPU)
        seconds = time.perf_counter() - began
    return Run(seconds, found.passes, rms(found.entropy - case.entropy), sum(inside) / seconds)


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def bare_pass(network: torch.nn.Module, image: torch.Tensor, batch: int) -> float:
    """Seconds an image for a forward and a backward pass, with no solver around them."""
    images = image.repeat(batch, 1, 1, 1).contiguous(memory_format=torch.channels_last)
    images.requires_grad_()
    rounds = [
        seconds_of(lambda: torch.autograd.grad(network(images).sum(), images))
        for _ in range(1 + 48 // batch)
    ]
    return float(np.mean(rounds[1:])) / batch


def captum_seconds(network: torch.nn.Module, image: torch.Tensor) -> tuple[float, float]:
    """SmoothGrad and Occlusion, at the batch size that suits this machine's passes."""
    from captum.attr import NoiseTunnel, Occlusion, Saliency

    x, cell = image[None].contiguous(memory_format=torch.channels_last), image.shape[-1] // GRID
    target, window = int(network(x).argmax()), (3, cell, cell)
    smooth = {"nt_samples": 50, "nt_samples_batch_size": 4, "stdevs": 0.15, "target": target}
    occlude = {"strides": window, "perturbations_per_eval": 4, "target": target}
    return (
        seconds_of(lambda: NoiseTunnel(Saliency(network)).attribute(x.requires_grad_(), **smooth)),
        seconds_of(lambda: Occlusion(network).attribute(x.detach(), window, **occlude)),
    )


def headline() -> bool:
    (case,) = cases(["sheep-resnet18-224"])
    network, image, _ = subject = case.load()
    network.requires_grad_(False)
    for batch in BATCHES:
        print(f"bare pass, batch {batch}: {1000 * bare_pass(network, image, batch):.0f} ms")

    def shown(method: str, seed: int) -> Run:
        one = run(case, subject, Request(method, seed))
        print(
            f"{method}, seed {seed}: {one.seconds:.1f} s, {one.passes:.0f} passes of "
            f"{1000 * one.seconds / one.passes:.0f} ms, {one.inside:.0%} inside the network, "
            f"{one.error:.3f} nats RMS from the independent map",
            flush=True,
        )
        return one

    # Half before and half after, in case the machine's speed drifts.
    fast = [shown("fast", seed) for seed in SEEDS[::2]]
    reference = shown("reference", 0)
    fast += [shown("fast", seed) for seed in SEEDS[1::2]]
    seconds, inside = np.mean([(one.seconds, one.inside) for one in fast], axis=0)
    print(
        f"fast is {reference.seconds / seconds:.0f} times quicker, on its mean of {seconds:.1f} s"
    )

    previews, began = [], time.perf_counter()
    watched = Request(seed=SEEDS[0], preview=lambda _: previews.append(time.perf_counter()))
    whole = run(case, subject, watched).seconds
    print(
        f"its first preview comes after {(first := (previews[0] - began) / whole):.0%} of its time"
    )
    smooth, occlusion = captum_seconds(network, image)
    print(f"Captum: SmoothGrad {smooth:.1f} s, Occlusion {occlusion:.1f} s")
    return bool(
        reference.seconds / seconds >= QUICKER
        and max(one.error for one in fast) <= BOUND
        and inside >= INSIDE
        and first <= FIRST
        and seconds < occlusion
    )


def estimated_reference(case: Case, subject: Subject) -> float:
    """Its steps all cost the same, and it takes as many as `fast`, after half a step for δ²."""
    steps: list[object] = []
    run(case, subject, Request(tolerance=1, on_step=steps.append))
    ends = []

    def note(_: object) -> None:
        ends.append(time.perf_counter())
        if len(ends) > TIMED_STEPS:
            raise StopIteration

    with suppress(StopIteration):
        run(case, subject, Request("reference", on_step=note))
    return (ends[-1] - ends[0]) / TIMED_STEPS * (len(steps) + 0.5)


def others(words: list[str]) -> None:
    print("| Case | `fast` | `reference` | Quicker | Inside the network |\n" + "|---" * 5 + "|")
    for case in cases(words):
        reference = estimated_reference(case, subject := case.load())
        fast = [run(case, subject, Request(seed=seed)) for seed in SEEDS[:2]]
        seconds, inside = np.mean([(one.seconds, one.inside) for one in fast], axis=0)
        print(
            f"| {case.path.stem} | {seconds:.1f} s | {reference:.0f} s "
            f"| {reference / seconds:.0f} | {inside:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    print(hardware(CPU))
    if sys.argv[1:]:
        others(sys.argv[1:])
    else:
        sys.exit(not headline())
