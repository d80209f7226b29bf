"""One phase of optimisation, which can stop after any epoch and go on from there."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from kdviz.errors import KdvizError
from kdviz.training.recipe import Phase

Loss = Callable[[int, torch.Tensor], torch.Tensor]  # of an epoch's number and a batch's indices
WARM_UP = 0.03
MOMENTUM = 0.9


class TrainLoop:
    """Networks with the same `seed` meet the same batches."""

    def __init__(self, module: nn.Module, phase: Phase, examples: int, seed: int) -> None:
        self.module, self.phase, self.examples = module, phase, examples
        self.epoch = 0
        self.order = torch.Generator().manual_seed(seed)
        self.batches = max(1, examples // phase.batch)
        settings: dict[str, Any] = {
            "lr": phase.rate,
            "weight_decay": phase.weight_decay,
            "fused": True,
        }
        self.optimiser = (
            torch.optim.SGD(module.parameters(), momentum=MOMENTUM, **settings)
            if phase.optimiser == "sgd"
            else torch.optim.AdamW(module.parameters(), **settings)
        )

    @property
    def done(self) -> bool:
        return self.epoch == self.phase.epochs

    def run_epoch(self, loss: Loss, after_step: Callable[[], None] = lambda: None) -> None:
        self.module.train()
        shuffled = torch.randperm(self.examples, generator=self.order)
        for step, indices in enumerate(
            shuffled.tensor_split(self.batches), self.epoch * self.batches
        ):
            self.optimiser.param_groups[0]["lr"] = self.phase.rate * self._rate(step)
            self.optimiser.zero_grad()
            value = loss(self.epoch, indices)
            value.backward()
            if self.phase.clip:
                nn.utils.clip_grad_norm_(self.module.parameters(), self.phase.clip)
            self.optimiser.step()
            after_step()
        self.epoch += 1
        if not value.isfinite():
            raise KdvizError(
                f"Training diverged in epoch {self.epoch}. Lower `rate`, or set `clip`."
            )

    def state(self) -> dict[str, Any]:
        return {
            "epoch": self.epoch,
            "order": self.order.get_state(),
            "optimiser": self.optimiser.state_dict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.epoch = state["epoch"]
        self.order.set_state(state["order"])
        self.optimiser.load_state_dict(state["optimiser"])

    def _rate(self, step: int) -> float:
        steps = self.phase.epochs * self.batches
        return min(1, (step + 1) / (WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
