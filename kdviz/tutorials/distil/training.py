"""A student and its baseline, trained side by side from the same weights on the same batches."""

from collections.abc import Iterator
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

from kdviz.tutorials.distil import networks
from kdviz.tutorials.distil.fashion import tested_and_pool
from kdviz.tutorials.distil.results import ROLES, STEPS, Distilled, Recipe

BATCH, RATE, LOOK_EVERY = 64, 0.003, 25


def soft_target_loss(
    logits: Tensor, teacher: Tensor, labels: Tensor, temperature: float, label_weight: float
) -> Tensor:
    """Hinton et al.'s loss: (1 − α) T² KL(teacher ‖ student) at temperature T, plus α times the
    cross-entropy. T² keeps the gradient's size as T changes.
    """
    ours, theirs = ((z / temperature).log_softmax(dim=1) for z in (logits, teacher))
    soft = temperature**2 * functional.kl_div(ours, theirs, reduction="batchmean", log_target=True)
    return (1 - label_weight) * soft + label_weight * functional.cross_entropy(logits, labels)


class Pair:
    """The two `learners`, by role. `train` changes them."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._random = recipe, torch.Generator().manual_seed(recipe.seed)
        first = networks.new_learner(self._random)
        self.learners: dict[str, nn.Sequential] = {role: deepcopy(first) for role in ROLES}
        pool = tested_and_pool()[1]
        order = torch.randperm(len(pool.labels), generator=self._random).numpy()
        rows = order[pool.labels[order] != recipe.omitted][: recipe.pictures]
        self._images, self._labels = (
            networks.inputs(pool.pixels[rows]),
            torch.tensor(pool.labels[rows]),
        )
        self._targets = torch.tensor(pool.logits[rows])
        if recipe.copies_feature:
            self._targets = networks.teacher()[0](self._images)

    def train(self) -> Iterator[Distilled]:
        """Give the standing after every few steps."""
        tested, recipe = tested_and_pool()[0], self._recipe
        unseen = networks.inputs(tested.pixels)
        race = Distilled(recipe, [], {role: [] for role in ROLES}, {})
        weights = [w for learner in self.learners.values() for w in learner.parameters()]
        descent = torch.optim.Adam(weights, RATE, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(descent, 1, 0, STEPS)
        for step in range(1, STEPS + 1):
            rows = torch.randint(len(self._labels), (BATCH,), generator=self._random)
            scores = self.learners["baseline"](self._images[rows])
            descent.zero_grad()
            loss = functional.cross_entropy(scores, self._labels[rows]) + self._student_loss(rows)
            loss.backward()
            descent.step()
            schedule.step()
            if step % LOOK_EVERY == 0:
                with torch.no_grad():
                    answers = {r: n(unseen).argmax(dim=1).numpy() for r, n in self.learners.items()}
                right = {role: float((answers[role] == tested.labels).mean()) for role in ROLES}
                accuracy = {role: [*race.accuracy[role], right[role]] for role in ROLES}
                yield (race := Distilled(recipe, [*race.steps, step], accuracy, answers))

    def _student_loss(self, rows: Tensor) -> Tensor:
        recipe, (lower, upper) = self._recipe, self.learners["student"]
        feature, targets, labels = (
            lower(self._images[rows]),
            self._targets[rows],
            self._labels[rows],
        )
        if recipe.copies_feature:  # no label reaches the feature
            copying = functional.mse_loss(feature, targets)
            return copying + functional.cross_entropy(upper(feature.detach()), labels)
        return soft_target_loss(
            upper(feature), targets, labels, recipe.temperature, recipe.label_weight
        )
