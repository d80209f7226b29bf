"""Time `fast` against the literal schedule, the first release and other maps, all in this one run.

    python benchmarks/speed.py [--cpu-time] [--seeds N] [WORD ...]

It exits with 1 if a target is missed. With words, it compares `fast` with `reference` on the cases
of those names. `--cpu-time` counts this process's CPU time on one thread, which a busy machine
disturbs far less than the clock. The release's solver is taken from the repository's history.
"""

import argparse
import importlib
import io
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from unittest.mock import patch

import numpy as np
import torch
from cases import Subject, cases, hardware

from kdviz.entropy import precision, reference
from kdviz.entropy.result import GRAIN, EntropyMap, Request, rms
from kdviz.entropy.solve import entropy_maps
from kdviz.grid import GRID

QUICKER = {"as published": 70, "float32": 400, "bfloat16": 600}  # times the literal schedule
OF_RELEASE, BOUND = 0.75, 0.05  # of its time with grain; nats, as published
SKETCH_SHARE, SKETCH_PASSES = 0.25, 3  # the first preview must meet one of these
RELEASE = "24445a9"
AGAINST_RELEASE = ["grain/smooth-heron-dinov2-small-112", "grain/kingfisher-mobilenetv3-128"]
FIRST_SEED = 30  # lower ones served to tune the solver
TIMED_SAMPLES = 24  # of one step of `reference`. All its samples cost the same
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Stopwatch:
    now: Callable[[], float]

    def seconds(self, work: Callable[[], object]) -> float:
        began = self.now()
        work()
        return self.now() - began

    def solve(self, subject: Subject, request: Request) -> tuple[float, EntropyMap]:
        network, image, layer = subject
        began = self.now()
        (found,) = entropy_maps(network, image[None], layer, request, CPU)
        return self.now() - began, found

    def first_preview(self, subject: Subject, request: Request) -> float:
        def stop(_: object) -> None:
            raise InterruptedError

        began = self.now()
        with suppress(InterruptedError):
            self.solve(subject, replace(request, preview=stop))
        return self.now() - began

    def literal_step(self, subject: Subject, grain: float) -> float:
        """Time the second step of `reference` on a part of its samples, and scale that up."""
        ends: list[float] = []

        def note(_: object) -> None:
            ends.append(self.now())
            if len(ends) == 2:
                raise InterruptedError

        with patch.object(reference, "SAMPLES", TIMED_SAMPLES), suppress(InterruptedError):
            self.solve(subject, Request("reference", grain=grain, on_step=note))
        return (ends[1] - ends[0]) * reference.SAMPLES / TIMED_SAMPLES

    def against_literal(
        self, subject: Subject, grain: float, seeds: range
    ) -> tuple[float, list[EntropyMap], float]:
        """Give the mean time of `fast`, its maps, and the time that `reference` would take.

        That takes as many steps as `fast`, after forward passes for δ² that cost half a step.
        """
        steps: list[object] = []
        requests = [Request(seed=seed, grain=grain, on_step=steps.append) for seed in seeds]
        times, maps = zip(*(self.solve(subject, request) for request in requests), strict=True)
        literal = self.literal_step(subject, grain) * (len(steps) / len(seeds) + 0.5)
        return float(np.mean(times)), list(maps), literal


def other_maps(network: torch.nn.Module, image: torch.Tensor) -> dict[str, Callable[[], object]]:
    """Captum's maps run at the batch size that suits a CPU's passes."""
    from captum.attr import LayerGradCam, NoiseTunnel, Occlusion, Saliency

    x, cell = image[None].contiguous(memory_format=torch.channels_last), image.shape[-1] // GRID
    target, window = int(network(x).argmax()), (3, cell, cell)
    smooth = {"nt_samples": 50, "nt_samples_batch_size": 4, "stdevs": 0.15, "target": target}
    occlude = {"strides": window, "perturbations_per_eval": 4, "target": target}
    leaf, last = x.clone().requires_grad_(), network.get_submodule("layer4")
    return {
        "One plain pass": lambda: Saliency(network).attribute(leaf, target),
        "Grad-CAM": lambda: LayerGradCam(network, last).attribute(leaf, target),
        "SmoothGrad": lambda: NoiseTunnel(Saliency(network)).attribute(leaf, **smooth),
        "Occlusion": lambda: Occlusion(network).attribute(x, window, **occlude),
    }


def headline(watch: Stopwatch, seeds: range) -> dict[str, bool]:
    """Time ResNet-18 at 224 px, and give each target with whether it is met."""
    (case,) = cases(["sheep-resnet18-224"])
    network, image, _ = subject = case.load()
    network.requires_grad_(False)
    watch.solve(subject, Request(grain=GRAIN))  # a warm-up
    kinds = ["float32", *["bfloat16"] * precision.has_bfloat16(CPU), "as published"]
    met, seconds = {}, {}
    print("| | Seconds | Passes | `reference` | Times quicker | Target |\n" + "|---" * 6 + "|")
    for kind in kinds:
        grain, own = (0.0, seeds[:2]) if kind == "as published" else (GRAIN, seeds)
        with patch.object(precision, "has_bfloat16", return_value=kind == "bfloat16"):
            seconds[kind], maps, literal = watch.against_literal(subject, grain, own)
        print(
            f"| `fast`, {kind} | {seconds[kind]:.2f} | {np.mean([m.passes for m in maps]):.0f} "
            f"| {literal:.0f} s | {literal / seconds[kind]:.0f} | {QUICKER[kind]} |",
            flush=True,
        )
        met[f"{QUICKER[kind]} times quicker, {kind}"] = literal / seconds[kind] >= QUICKER[kind]
    met["the error as published"] = max(rms(m.entropy - case.entropy) for m in maps) <= BOUND
    for name, work in other_maps(network, image).items():
        repeats = 1 if name in ("SmoothGrad", "Occlusion") else 5
        seconds[name] = float(np.median([watch.seconds(work) for _ in range(repeats)]))
        print(f"| {name} | {seconds[name]:.2f} |", flush=True)
    met["quicker than SmoothGrad, with grain"] = seconds[kinds[-2]] < seconds["SmoothGrad"]
    met["quicker than Occlusion, as published"] = seconds["as published"] < seconds["Occlusion"]
    if "bfloat16" not in kinds:
        print("This CPU has no bfloat16, so that target is not measured.")
    for kind, grain in ((kinds[-2], GRAIN), ("as published", 0)):
        first = np.median([watch.first_preview(subject, Request(grain=grain)) for _ in range(3)])
        share, passes = first / seconds[kind], first / seconds["One plain pass"]
        print(f"First preview, {kind}: after {share:.0%} of a map's time, or {passes:.1f} passes")
        met[f"the first preview, {kind}"] = share <= SKETCH_SHARE or passes <= SKETCH_PASSES
    return met


def released_solver() -> ModuleType:
    """Import the release's `kdviz.entropy.solve`, with its own kdviz, beside this one."""
    archive = subprocess.check_output(
        ["git", "archive", RELEASE, "kdviz"], cwd=Path(__file__).parents[1]
    )

    def take_out() -> dict[str, ModuleType]:
        return {n: sys.modules.pop(n) for n in list(sys.modules) if n.split(".")[0] == "kdviz"}

    present = take_out()
    with TemporaryDirectory() as folder, patch.object(sys, "path", [folder, *sys.path]):
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        solve = importlib.import_module("kdviz.entropy.solve")
        assert str(solve.__file__).startswith(folder)
    take_out()
    sys.modules.update(present)
    return solve


def against_release(watch: Stopwatch, seeds: range) -> dict[str, bool]:
    """Time both solvers with grain, in turns, in case the machine's speed drifts."""
    released, met = released_solver(), {}
    print("| Case | Seconds | The release's | Ratio | Target |\n" + "|---" * 5 + "|")
    for case in cases(AGAINST_RELEASE):
        subject, turns = case.load(), []
        watch.solve(subject, Request(grain=GRAIN, tolerance=1))  # a warm-up
        for seed in seeds:
            began = watch.now()
            released.entropy_map(*subject, seed=seed, grain=GRAIN, device="cpu")
            before = watch.now() - began
            turns.append((watch.solve(subject, Request(seed=seed, grain=GRAIN))[0], before))
        now, before = np.mean(turns, axis=0)
        print(f"| {case.name} | {now:.2f} | {before:.2f} | {now / before:.2f} | {OF_RELEASE} |")
        met[f"{case.name} against the release"] = now / before <= OF_RELEASE
    return met


def named_cases(watch: Stopwatch, words: list[str], seeds: range) -> None:
    print("| Case | `fast` | `reference` | Times quicker |\n" + "|---" * 4 + "|")
    for case in cases(words):
        seconds, _, literal = watch.against_literal(case.load(), case.grain, seeds)
        print(f"| {case.name} | {seconds:.1f} s | {literal:.0f} s | {literal / seconds:.0f} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--cpu-time", action="store_true")
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()
    if options.cpu_time:
        torch.set_num_threads(1)
    watch = Stopwatch(time.process_time if options.cpu_time else time.perf_counter)
    seeds = range(FIRST_SEED, FIRST_SEED + options.seeds)
    print(hardware(CPU))
    if options.words:
        named_cases(watch, options.words, seeds)
        return 0
    targets = headline(watch, seeds) | against_release(watch, seeds)
    missed = [target for target, is_met in targets.items() if not is_met]
    print("Missed: " + "; ".join(missed) if missed else "Every target that was measured is met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
