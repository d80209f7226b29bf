"""`fast` against `reference` for ResNet-18 at 224 px, both timed in this one run.

    python benchmarks/speed.py

It exits with 1 if `fast` is less than 40 times quicker. It also times bare passes at several batch
sizes, which shows whether `reference` makes good use of the machine.
"""

import sys
import time

import numpy as np
import torch
from cases import cases, hardware

import kdviz
from kdviz.entropy.result import rms
from kdviz.networks.devices import choose_device, full_precision

TARGET = 40
SEEDS = 5
BATCHES = (4, 8, 24, 96)


def bare_pass(network: torch.nn.Module, image: torch.Tensor, batch: int) -> float:
    """Seconds an image for a forward and a backward pass, with no solver around them."""
    images = image.repeat(batch, 1, 1, 1).contiguous(memory_format=torch.channels_last)
    images.requires_grad_()
    rounds = max(1, 48 // batch)
    with full_precision(image.device):
        for done in range(rounds + 1):
            if done == 1:  # after a warm-up
                began = time.perf_counter()
            torch.autograd.grad(network(images).sum(), images)[0].sum().item()
    return (time.perf_counter() - began) / (rounds * batch)


def main() -> int:
    (case,) = cases(["sheep-resnet18-224"])
    device = choose_device()
    network, image, layer = case.load()
    network, image = network.to(device).requires_grad_(False), image.to(device)
    print(hardware(device))
    for batch in BATCHES:
        print(
            f"bare pass, batch {batch}: {1000 * bare_pass(network, image, batch):.1f} ms an image"
        )

    def timed(method: str, seed: int) -> float:
        began = time.perf_counter()
        result = kdviz.entropy_map(network, image, layer, method, seed)
        seconds = time.perf_counter() - began
        print(
            f"{method}, seed {seed}: {seconds:.1f} s, {result.passes:.0f} passes of "
            f"{1000 * seconds / result.passes:.1f} ms, {rms(result.entropy - case.entropy):.3f} "
            "nats RMS from the independent map",
            flush=True,
        )
        return seconds

    fast = np.mean([timed("fast", seed) for seed in range(SEEDS)])
    ratio = timed("reference", 0) / fast
    print(f"fast is {ratio:.1f} times quicker, on its mean of {fast:.1f} s")
    return int(ratio < TARGET)


if __name__ == "__main__":
    sys.exit(main())
