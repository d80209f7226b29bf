"""What a network can learn from: labels, a teacher's features, or its soft targets."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn.functional import cross_entropy, kl_div, mse_loss

from kdviz.networks.devices import layout_on
from kdviz.networks.running import evaluating
from kdviz.training.examples import Views
from kdviz.training.loop import Loss, TrainLoop
from kdviz.training.recipe import Phase, Student

StageProgress = Callable[[str, int, int], None]  # the stage, its work done and its work in all
Targets = Callable[[int, torch.Tensor, torch.Tensor], torch.Tensor]  # of view, indices and images
LABEL_SMOOTHING = 0.1


def cut(network: nn.Sequential, layer: str) -> tuple[nn.Sequential, nn.Sequential]:
    """The layers up to and including `layer`, and those above it."""
    end = [name for name, _ in network.named_children()].index(layer) + 1
    return network[:end], network[end:]


def soft_target_loss(
    student: torch.Tensor, teacher: torch.Tensor, temperature: float
) -> torch.Tensor:
    """Hinton's T² · KL(softmax(teacher / T) ‖ softmax(student / T)), on logits."""
    ours, theirs = ((logits / temperature).log_softmax(dim=1) for logits in (student, teacher))
    return temperature**2 * kl_div(ours, theirs, reduction="batchmean", log_target=True)


@dataclass(frozen=True)
class Losses:
    """The losses on one set of views."""

    views: Views
    device: torch.device

    def from_labels(self, network: nn.Module) -> Loss:
        return lambda epoch, indices: self._labels(network(self._images(epoch, indices)), indices)

    def from_teacher(self, part: nn.Module, student: Student, targets: Targets) -> Loss:
        """With `features`, the mean of (f_T(x) − f_S(x))² alone, and no label."""

        def loss(epoch: int, indices: torch.Tensor) -> torch.Tensor:
            images = self._images(epoch, indices)
            ours, theirs = part(images), targets(self.views.of(epoch), indices, images)
            if student.method == "features":
                return mse_loss(ours, theirs)
            soft = soft_target_loss(ours, theirs, student.temperature)
            return student.soft_share * soft + (1 - student.soft_share) * self._labels(
                ours, indices
            )

        return loss

    def from_features(self, upper: nn.Module, features: torch.Tensor) -> Loss:
        """Labels, for layers on top of stored features: views × examples × width."""
        return lambda epoch, indices: self._labels(
            upper(features[epoch % len(features), indices].to(self.device)), indices
        )

    def fit(self, upper: nn.Module, features: torch.Tensor, phase: Phase, seed: int) -> None:
        loop = TrainLoop(upper, phase, len(self.views), seed)
        while not loop.done:
            loop.run_epoch(self.from_features(upper, features))

    def features(
        self,
        module: nn.Module,
        count: int,
        report: Callable[[int, int], None] | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> torch.Tensor:
        """Eval-mode outputs for the first `count` views: views × examples × …"""
        outputs, batches = [], torch.arange(len(self.views)).split(32)
        with evaluating(module), torch.no_grad():
            for view in range(count):
                parts = [module(self._images(view, i)).to("cpu", dtype) for i in batches]
                outputs.append(torch.cat(parts))
                if report:
                    report(view + 1, count)
        return torch.stack(outputs)

    def accuracy(self, network: nn.Module) -> float:
        return float(
            (self.features(network, 1)[0].argmax(dim=1) == self.views.labels).float().mean()
        )

    def _images(self, epoch: int, indices: torch.Tensor) -> torch.Tensor:
        batch = self.views.batch(self.views.of(epoch), indices)
        return batch.to(self.device, memory_format=layout_on(self.device))

    def _labels(self, logits: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
        labels = self.views.labels[indices].to(self.device)
        return cross_entropy(logits, labels, label_smoothing=LABEL_SMOOTHING)
