"""ResNet-50 at 224 px on a GPU: one map's time, maps a second in bulk, and their error.

    PYTHONPATH=. python benchmarks/gpu.py [--untrained] [--device NAME] [--photos N] [--size N]
        [--grain G]

It needs only torch, torchvision, timm, NumPy and Pillow, and exits with 1 if a target is missed.
Its maps must agree with the literal schedule's and the CPU's. `--grain 0` times published maps.
`--untrained` is for a machine that cannot download the weights.
"""

import argparse
import sys
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import timm
import torch

from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD, normalise, open_picture
from kdviz.entropy.result import GRAIN, EntropyMap, Request, rms
from kdviz.entropy.solve import entropy_maps
from kdviz.networks.devices import choose_device

PHOTOS = Path(__file__).parents[1] / "assets" / "demo" / "photos"
ONE_MAP, BULK, BOUND = 0.150, 30, 0.05  # seconds, maps a second and nats, on an H100
SINGLES = 3
APART = 1.5  # times the two maps' stated errors. A GPU draws other noise than the CPU


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--untrained", action="store_true")
    parser.add_argument("--device")
    parser.add_argument("--photos", type=int, default=32)
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--model", default="resnet50.a1_in1k")
    parser.add_argument("--grain", type=float, default=GRAIN)
    options = parser.parse_args()

    device = choose_device(options.device)
    torch.manual_seed(0)
    network = timm.create_model(options.model, pretrained=not options.untrained).to(device)
    pictures = map(open_picture, islice(cycle(sorted(PHOTOS.glob("*.jpg"))), options.photos))
    inputs = [normalise(p, options.size, IMAGENET_MEAN, IMAGENET_STD) for p in pictures]
    images = torch.from_numpy(np.stack(inputs)).to(device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    print(f"{name}, torch {torch.__version__}, {options.model} at {options.size} px")

    def timed(
        part: torch.Tensor, solver: str = "fast", on: torch.device = device
    ) -> tuple[float, list[EntropyMap]]:
        began = time.perf_counter()  # the maps come back to the host, so no work is left queued
        request = Request(solver, grain=options.grain)
        maps = entropy_maps(network, part, "global_pool", request, on)
        return time.perf_counter() - began, maps

    timed(images)  # a warm-up
    seconds, together = timed(images)
    singles = [timed(image[None]) for image in images[:SINGLES]]
    one = float(np.median([took for took, _ in singles]))
    slow, (exact,) = timed(images[:1], "reference")
    error = rms(together[0].entropy - exact.entropy)
    company = max(
        rms(m.entropy - t.entropy) / m.error
        for (_, (m,)), t in zip(singles, together, strict=False)
    )
    _, on_cpu = timed(images[:SINGLES], on=torch.device("cpu"))
    apart = max(
        rms(there.entropy - here.entropy) / np.hypot(there.error, here.error)
        for there, here in zip(together, on_cpu, strict=False)
    )
    print(
        f"one map: {1000 * one:.0f} ms, against {slow:.1f} s for reference, {error:.3f} nats apart"
    )
    passes = np.mean([m.passes for m in together])
    print(f"in bulk: {len(images) / seconds:.1f} maps a second, of {passes:.0f} passes")
    print(f"sharing a batch moved a map by at most {company:.2f} of its stated error")
    print(f"the CPU's maps lie at most {apart:.2f} times their stated errors away")
    is_slow = one > ONE_MAP or len(images) / seconds < BULK
    return int(is_slow or error > BOUND or company > 1 or apart > APART)


if __name__ == "__main__":
    sys.exit(main())
