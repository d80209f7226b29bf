"""`kdviz train`: a teacher, a baseline that learns from labels, and a student that does not."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

from kdviz.errors import KdvizError
from kdviz.files import relative, within
from kdviz.networks.architectures import build
from kdviz.networks.layers import evaluating
from kdviz.networks.names import FROZEN, ModelName
from kdviz.study.fingerprints import file_digest
from kdviz.study.manifest import MANIFEST, Manifest, NetworkSpec, write_manifest
from kdviz.study.store import RESULTS, Store
from kdviz.training.examples import Views, load_examples
from kdviz.training.recipe import Phase, Recipe
from kdviz.training.track import Track, save_weights

Report = Callable[[str, int, int], None]  # the stage, its work done and its work in all
Loss = Callable[[int, torch.Tensor], torch.Tensor]  # of an epoch's number and a batch's indices
WARM_UP = 0.03
UPPER_VIEWS = 4  # the upper layers are small, and learn no more from further views


def train(
    recipe: Recipe, base: Path, data: Path, study: Path, device: torch.device, report: Report
) -> dict[str, float]:
    """Write a study and return its networks' held-out accuracies. `base` is the recipe's folder."""
    if (study / MANIFEST).exists() or (study / "weights").exists():
        raise KdvizError(f"{study} already holds a study or its weights. Give --out a new folder.")
    report("Reading photos", 0, 1)
    training, held_out = load_examples(recipe.data, data)
    report("Reading photos", 1, 1)
    trainer = Trainer(
        recipe,
        Views(training, recipe.data.size, recipe.augmentation, recipe.seed),
        Views(held_out, recipe.data.size, None, recipe.seed),
        study,
        device,
        report,
    )
    with torch.random.fork_rng():
        torch.manual_seed(recipe.seed)
        initial = trainer.network(recipe.learners.model)
        teacher_accuracy, targets = trainer.teacher()
        accuracies = {
            "teacher": teacher_accuracy,
            "student": trainer.student(deepcopy(initial), targets),
            "baseline": trainer.baseline(deepcopy(initial)),
        }
    write_manifest(study, _manifest(recipe, relative(within(base, recipe.images.folder), study)))
    return accuracies


@dataclass(frozen=True)
class Trainer:
    recipe: Recipe
    views: Views
    held_out: Views
    study: Path
    device: torch.device
    report: Report

    def network(self, model: str) -> nn.Sequential:
        network = build(ModelName.parse(model), len(self.recipe.data.classes))
        assert isinstance(network, nn.Sequential)
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]

    def teacher(self) -> tuple[float, torch.Tensor]:
        """Its accuracy, and its output at the distilled layer: views × examples × features."""
        network = self.network(f"kdviz:{FROZEN}{self.recipe.teacher.backbone}")
        backbone, head = _cut(network, "backbone")
        features = self._features(backbone, self.views, self.views.count, "Teacher's features")
        self._fit_upper(head, features, self.recipe.teacher.head)
        accuracy = self._accuracy(network)
        path = self.study / "weights" / "teacher.safetensors"
        save_weights(network.state_dict(), path, half=False)
        Store(self.study / RESULTS).put_record("accuracy", file_digest(path), accuracy)
        with torch.no_grad():
            return accuracy, _cut(head, self.recipe.learners.layer)[0].eval()(features)

    def student(self, network: nn.Sequential, targets: torch.Tensor) -> float:
        """Up to the distilled layer it learns from ‖f_T(x) − f_S(x)‖² alone.

        At each kept epoch that part is held still, running statistics included, while the layers
        above learn from labels afresh. So every checkpoint is a classifier, and no label ever
        reaches the distilled part.
        """
        lower, upper = _cut(network, self.recipe.learners.layer)
        untrained = deepcopy(upper.state_dict())

        def loss(epoch: int, indices: torch.Tensor) -> torch.Tensor:
            view = epoch % self.views.count
            images = self.views.batch(view, indices).to(self.device)
            return mse_loss(lower(images), targets[view, indices])

        def finish() -> None:
            upper.load_state_dict(untrained)
            features = self._features(lower, self.views, min(UPPER_VIEWS, self.views.count))
            self._fit_upper(upper, features, self.recipe.learners.upper)

        return self._follow("student", network, lower, loss, finish)

    def baseline(self, network: nn.Sequential) -> float:
        def loss(epoch: int, indices: torch.Tensor) -> torch.Tensor:
            images = self.views.batch(epoch % self.views.count, indices).to(self.device)
            return self._label_loss(network(images), indices)

        return self._follow("baseline", network, network, loss, lambda: None)

    def _follow(
        self, name: str, network: nn.Module, part: nn.Module, loss: Loss, finish: Callable[[], None]
    ) -> float:
        """Train `part`, and record the whole network. `finish` readies it for a checkpoint."""
        learners = self.recipe.learners
        track = Track(self.study, self.study / "weights" / name, network, learners.half)
        track.keep(accuracy := self._accuracy(network))
        for epoch in self._epochs(part, learners.training, loss, track.step):
            kept = epoch in learners.keep or epoch == learners.training.epochs
            if kept:
                finish()
            track.end_epoch()
            if kept:
                track.keep(accuracy := self._accuracy(network))
            self.report(f"Training the {name}", epoch, learners.training.epochs)
        return accuracy

    def _fit_upper(self, upper: nn.Module, features: torch.Tensor, phase: Phase) -> None:
        def loss(epoch: int, indices: torch.Tensor) -> torch.Tensor:
            return self._label_loss(upper(features[epoch % len(features), indices]), indices)

        list(self._epochs(upper, phase, loss, lambda: None))

    def _label_loss(self, logits: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
        return cross_entropy(
            logits, self.views.labels[indices].to(self.device), label_smoothing=0.1
        )

    def _epochs(
        self, module: nn.Module, phase: Phase, loss: Loss, after_step: Callable[[], None]
    ) -> Iterator[int]:
        """Train, and yield each epoch's number as it ends. All runs meet the same batches."""
        order = torch.Generator().manual_seed(self.recipe.seed)
        batches = max(1, len(self.views) // phase.batch)
        steps = phase.epochs * batches
        optimiser = torch.optim.AdamW(
            module.parameters(), phase.rate, weight_decay=phase.weight_decay, fused=True
        )
        rates = torch.optim.lr_scheduler.LambdaLR(
            optimiser,
            lambda k: min(1, (k + 1) / (WARM_UP * steps)) * (1 + math.cos(math.pi * k / steps)) / 2,
        )
        for epoch in range(phase.epochs):
            module.train()
            for indices in torch.randperm(len(self.views), generator=order).tensor_split(batches):
                optimiser.zero_grad()
                loss(epoch, indices).backward()  # type: ignore[no-untyped-call]
                optimiser.step()
                rates.step()
                after_step()
            yield epoch + 1

    def _features(
        self, module: nn.Module, views: Views, count: int, stage: str = ""
    ) -> torch.Tensor:
        """The module's output for the first `count` views: views × examples × features."""
        outputs = []
        with evaluating(module), torch.no_grad():
            for view in range(count):
                batches = (views.batch(view, i) for i in torch.arange(len(views)).split(32))
                outputs.append(torch.cat([module(batch.to(self.device)) for batch in batches]))
                if stage:
                    self.report(stage, view + 1, count)
        return torch.stack(outputs)

    def _accuracy(self, network: nn.Module) -> float:
        guesses = self._features(network, self.held_out, 1)[0].argmax(dim=1).cpu()
        return float((guesses == self.held_out.labels).float().mean())


def _cut(network: nn.Sequential, layer: str) -> tuple[nn.Sequential, nn.Sequential]:
    """The layers up to and including `layer`, and those above it."""
    end = [name for name, _ in network.named_children()].index(layer) + 1
    return network[:end], network[end:]


def _manifest(recipe: Recipe, photos: str) -> Manifest:
    learners = recipe.learners
    baseline = NetworkSpec(
        role="baseline",
        model=learners.model,
        checkpoints="weights/baseline",
        layers=(learners.layer,),
        size=recipe.data.size,
        training_seed=recipe.seed,
    )
    return Manifest(
        title=recipe.title,
        classes=recipe.data.classes,
        images=recipe.images.changed(folder=photos),
        networks={
            "teacher": baseline.changed(
                role="teacher",
                model=f"kdviz:{FROZEN}{recipe.teacher.backbone}",
                checkpoints="weights/teacher.safetensors",
            ),
            "student": baseline.changed(
                role="student",
                checkpoints="weights/student",
                teacher="teacher",
                baseline="baseline",
                distilled_layer=learners.layer,
            ),
            "baseline": baseline,
        },
    )
