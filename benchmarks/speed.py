"""`fast` against `reference` and Captum for ResNet-18 at 224 px, all timed in this one run.

    python benchmarks/speed.py [WORD ...]

It exits with 1 if a target is missed. With words, it compares the two methods on the cases of those
names. `reference` is timed on a few of its steps, which all cost the same, and scaled up.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from cases import Case, Subject, cases, hardware

from kdviz.entropy.probe import Probe
from kdviz.entropy.result import GRAIN, Request, grain_words, rms
from kdviz.entropy.solve import entropy_maps
from kdviz.grid import GRID

QUICKER, BOUND, INSIDE, FIRST = 70, 0.05, 0.85, 0.25  # without grain
GRAIN_QUICKER, GRAIN_SHARE = 300, 1 / 3  # times the literal schedule; of `fast` without grain
SEEDS = range(30, 34)  # lower ones served to tune the solver
TIMED_STEPS = 2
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
    run(case, subject, Request(grain=GRAIN))  # a warm-up

    # In turns, in case the machine's speed drifts.
    rounds = [
        (
            run(case, subject, Request(seed=seed)),
            run(case, subject, Request(seed=seed, grain=GRAIN)),
            captum_seconds(network, image),
        )
        for seed in SEEDS
    ]
    smooth, occlusion = np.mean([captum for _, _, captum in rounds], axis=0)
    print("| | Seconds | Passes | In the network | `reference` | Quicker |\n" + "|---" * 6 + "|")
    seconds, quicker, inside = {}, {}, {}
    for column, grain in enumerate((0, GRAIN)):
        runs = [(published, grainy)[column] for published, grainy, _ in rounds]
        means = np.mean([(one.seconds, one.passes, one.inside) for one in runs], axis=0)
        seconds[grain], passes, inside[grain] = means
        reference = estimated_reference(case, subject, grain)
        quicker[grain] = reference / seconds[grain]
        print(
            f"| `fast`, {grain_words(grain)} | {seconds[grain]:.2f} | {passes:.0f} "
            f"| {inside[grain]:.0%} | {reference:.0f} s | {quicker[grain]:.0f} |",
            flush=True,
        )
    share, worst = seconds[GRAIN] / seconds[0], max(published.error for published, _, _ in rounds)
    print(f"Captum: SmoothGrad {smooth:.2f} s, Occlusion {occlusion:.2f} s")
    print(f"With grain a map takes {share:.2f} of the time without.")
    print(f"Without grain, the worst map is {worst:.3f} nats RMS from the independent one.")

    previews, began = [], time.perf_counter()
    watched = Request(seed=SEEDS[0], preview=lambda _: previews.append(time.perf_counter()))
    whole = run(case, subject, watched).seconds
    print(f"Its first preview comes after {(first := (previews[0] - began) / whole):.0%}.")
    return bool(
        quicker[0] >= QUICKER
        and worst <= BOUND
        and inside[0] >= INSIDE
        and first <= FIRST
        and seconds[0] < occlusion
        and quicker[GRAIN] >= GRAIN_QUICKER
        and share <= GRAIN_SHARE
        and seconds[GRAIN] < smooth
    )


def estimated_reference(case: Case, subject: Subject, grain: float) -> float:
    """It takes as many steps as `fast`, after forward passes for δ² that cost half a step."""
    steps: list[object] = []
    run(case, subject, rough := Request(tolerance=1, grain=grain, on_step=steps.append))
    ends = []

    def note(_: object) -> None:
        ends.append(time.perf_counter())
        if len(ends) > TIMED_STEPS:
            raise StopIteration

    with suppress(StopIteration):
        run(case, subject, replace(rough, solver="reference", on_step=note))
    return (ends[-1] - ends[0]) / TIMED_STEPS * (len(steps) + 0.5)


def others(words: list[str]) -> None:
    print("| Case | `fast` | `reference` | Quicker | Inside the network |\n" + "|---" * 5 + "|")
    for case in cases(words):
        reference = estimated_reference(case, subject := case.load(), case.grain)
        fast = [run(case, subject, Request(seed=seed, grain=case.grain)) for seed in SEEDS[:2]]
        seconds, inside = np.mean([(one.seconds, one.inside) for one in fast], axis=0)
        print(
            f"| {case.name} | {seconds:.1f} s | {reference:.0f} s "
            f"| {reference / seconds:.0f} | {inside:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    print(hardware(CPU))
    if sys.argv[1:]:
        others(sys.argv[1:])
    else:
        sys.exit(not headline())
