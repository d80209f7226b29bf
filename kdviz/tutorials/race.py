"""One small network learning two spirals, with our batch norm and without."""

import math
from collections.abc import Iterator
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

from kdviz.tutorials.batch_norm import BatchNorm
from kdviz.tutorials.results import Race, Runner

DEPTH, WIDTH = 5, 32
STEPS, LOOK_EVERY = 300, 20
POINTS, HELD_OUT = 1024, 200
REACH, FIELD = 1.15, 48  # the plane that is drawn, and its points a side


def race(rate: float, batch: int, before_relu: bool, seed: int) -> Iterator[Race]:
    """The standing after every few steps. Both get the same initial weights, batches and SGD."""
    random = torch.Generator().manual_seed(seed)
    (points, classes), (unseen, answers) = spirals(POINTS, random), spirals(HELD_OUT, random)
    networks = twins(before_relu, random)
    descents = [
        torch.optim.SGD(network.parameters(), rate, momentum=0.9, foreach=True)
        for network in networks
    ]
    side = torch.linspace(-REACH, REACH, FIELD)
    plane = torch.cartesian_prod(side, side).flip(1)
    runners = [Runner([], [], torch.zeros(FIELD, FIELD).numpy(), False) for _ in networks]
    for step in range(STEPS + 1):
        if step % LOOK_EVERY == 0:
            for place, (network, so_far) in enumerate(zip(networks, runners, strict=True)):
                with torch.no_grad():
                    scores, field = network.eval()(unseen), network(plane).sigmoid()
                accuracy = int(((scores > 0) == answers).sum()) / HELD_OUT
                runners[place] = Runner(
                    [*so_far.steps, step],
                    [*so_far.accuracy, accuracy],
                    field.nan_to_num(0.5).view(FIELD, FIELD).numpy(),
                    diverged=not scores.isfinite().all(),
                )
            yield Race(STEPS, REACH, unseen.numpy(), answers.numpy(), *runners)
        drawn = torch.randint(POINTS, (batch,), generator=random)
        for network, loop in zip(networks, descents, strict=True):
            loop.zero_grad()
            scores = network.train()(points[drawn])
            functional.binary_cross_entropy_with_logits(scores, classes[drawn]).backward()
            loop.step()


def spirals(count: int, random: torch.Generator) -> tuple[Tensor, Tensor]:
    """Points on two interlaced arms of a turn and a half, and the arm of each."""
    classes = (torch.arange(count) % 2).float()
    radius = 0.08 + 0.92 * torch.rand(count, generator=random).sqrt()
    angle = 3 * math.pi * radius + math.pi * classes
    points = radius[:, None] * torch.stack([angle.cos(), angle.sin()], dim=1)
    return points + 0.03 * torch.randn(count, 2, generator=random), classes


def twins(before_relu: bool, random: torch.Generator) -> tuple[nn.Sequential, nn.Sequential]:
    """With batch norm and without. He's initial weights give the plain one a fair start."""
    normed: list[nn.Module] = []
    for inputs, outputs in zip([2] + [WIDTH] * DEPTH, [WIDTH] * DEPTH + [1], strict=True):
        linear = nn.Linear(inputs, outputs)
        nn.init.kaiming_normal_(linear.weight, nonlinearity="relu", generator=random)
        nn.init.uniform_(linear.bias, -0.1, 0.1, generator=random)
        after = [BatchNorm(outputs), nn.ReLU()][:: 1 if before_relu else -1]
        normed += [linear, *after] if outputs > 1 else [linear, nn.Flatten(0)]
    plain = [deepcopy(layer) for layer in normed if not isinstance(layer, BatchNorm)]
    return nn.Sequential(*normed), nn.Sequential(*plain)
