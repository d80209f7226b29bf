"""`kdviz train`: a teacher, students that learn from it, and baselines that learn from labels."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from kdviz.data.dataset import ImagesSpec, images_of_format_1
from kdviz.data.tags import Tagging
from kdviz.files.access import relative, within
from kdviz.files.digests import file_digest
from kdviz.networks.architectures import build
from kdviz.networks.checkpoints import read_checkpoint
from kdviz.networks.devices import layout_on, own_random_state, repeatable, seed_generators
from kdviz.networks.names import ModelName
from kdviz.study.authoring import Photos, make_study
from kdviz.study.manifest import Manifest, NetworkSpec, write_manifest
from kdviz.study.results import Results
from kdviz.study.store import RESULTS, Store
from kdviz.training.checkpointing import CheckpointWriter, save_weights
from kdviz.training.examples import Examples, Views, trained_input
from kdviz.training.inputs import Inputs
from kdviz.training.loop import Loss, TrainLoop
from kdviz.training.losses import Losses, StageProgress, cut
from kdviz.training.recipe import Phase, Recipe, Student
from kdviz.training.resume import ResumeState, identities
from kdviz.training.sources import read_dataset

UPPER_VIEWS = 4  # the upper layers learn little more from further views
TEACHER_FILE = "weights/teacher.safetensors"


def train(
    recipe: Recipe, base: Path, data: Path, study: Path, device: torch.device, report: StageProgress
) -> dict[str, float]:
    """Write a study and return its networks' held-out accuracies. `base` is the recipe's folder."""
    dataset = read_dataset(recipe, data)
    images = dataset.measured.changed(folder=relative(data, study))
    if recipe.images:
        given = recipe.images.model_dump(exclude_unset=True)
        given = images_of_format_1(given, base) if recipe.format == 1 else given
        images = ImagesSpec(**given | {"folder": relative(within(base, given["folder"]), study)})
    if recipe.data.tags:
        images = images.changed(tag_classes=dataset.classes)
    photos = Photos.of(images, study)  # a mistake here should not wait until after the training
    names = [photo.name for photo in dataset.training]
    resume_state = ResumeState(study, identities(recipe, names), device)

    size, first = recipe.data.size, recipe.seeds[0]
    training = Examples(dataset.training, dataset.classes, size)
    held_out = Examples(dataset.held_out, dataset.classes, size, surround=False)
    tag: Tagging = "right" if recipe.data.tags else "none"
    taggings: tuple[Tagging, ...] = ("none", tag, "shuffled")
    trainer = Trainer(
        recipe,
        {
            t: Inputs(Views(training, recipe.augmentation, first, t), device, report)
            for t in taggings
        },
        Inputs(Views(held_out, None, first, tag), device, report),
        study,
        resume_state,
        report,
    )
    with own_random_state(device), repeatable():
        initial = {}
        for seed in recipe.seeds:
            seed_generators(device, seed)
            initial[seed] = trainer.network(recipe.learner_model).cpu()
        teacher = trainer.teacher()
        for seed in recipe.seeds:
            for name, student in recipe.students.items():
                if recipe.name(name, seed) not in resume_state.finished:
                    network = deepcopy(initial[seed]).to(device)
                    trainer.student(recipe.name(name, seed), network, student, teacher, seed)
            if recipe.name("baseline", seed) not in resume_state.finished:
                trainer.baseline(deepcopy(initial[seed]).to(device), seed)
    settings = recipe.measure.model_dump(include={"b", "grain"})
    manifest = Manifest(classes=dataset.classes)
    made = make_study(manifest, photos, _networks(recipe), title=recipe.title, **settings)
    write_manifest(study, made)
    resume_state.close()
    return resume_state.finished


@dataclass(frozen=True)
class Trainer:
    """`training` has the training views under each tagging that a network may learn from."""

    recipe: Recipe
    training: dict[Tagging, Inputs]
    validation: Inputs
    study: Path
    resume_state: ResumeState
    report: StageProgress

    def network(self, model: str, pretrained: bool = False) -> nn.Sequential:
        views, device = self.validation.pictures.views, self.validation.pictures.device
        classes = len(views.examples.classes)
        network = build(ModelName.parse(model), classes, pretrained, size=views.size)
        assert isinstance(network, nn.Sequential)
        network.to(device, memory_format=layout_on(device))  # type: ignore[call-overload]
        return network

    def teacher(self) -> nn.Sequential:
        plan, path, seed = self.recipe.teacher, self.study / TEACHER_FILE, self.recipe.seeds[0]
        network = self.network(self.recipe.teacher_model, plan.pretrained and not plan.backbone)
        if "teacher" in self.resume_state.finished:
            network.load_state_dict(read_checkpoint(path).tensors)
            return network.eval()
        untagged = self.training["none"]
        views, device = untagged.pictures.views, untagged.pictures.device
        if plan.backbone:
            part = cut(network, "backbone")[1]
            features = untagged.teacher_outputs(network, "backbone")
            loss = untagged.pictures.from_features(part, features)
        else:
            own = Views(views.examples, plan.augmentation, seed) if plan.augmentation else views
            part, loss = network, Losses(own, device).from_labels(network)
        self._train("teacher", network, part, plan.training, loss, seed)
        save_weights(network.state_dict(), path, False, self.recipe.teacher_model)
        accuracy = self.validation.pictures.accuracy(network)
        Results(Store(self.study / RESULTS)).note_accuracy(file_digest(path), accuracy)
        self.resume_state.finish("teacher", accuracy)
        return network.eval()

    def student(
        self, name: str, network: nn.Sequential, plan: Student, teacher: nn.Sequential, seed: int
    ) -> None:
        """The distilled part is held still, running statistics included, while the rest learns."""
        learners, (stem, network) = self.recipe.learners, self._parted(network)
        inputs = self.training["shuffled" if plan.shuffle_tags else self._tag]
        training = inputs.after(stem)
        layer = plan.layer if plan.method == "features" else "fc3"
        lower, upper = cut(network, layer)
        untrained = deepcopy(upper.state_dict())

        def complete(last: bool) -> bool:
            if len(upper) and (last or learners.refit):
                upper.load_state_dict(untrained)
                views = min(UPPER_VIEWS, training.views.count or UPPER_VIEWS)
                training.fit(upper, training.features(lower, views), learners.upper, seed)
            return last or learners.refit or not len(upper)

        phase = learners.training.changed(rate=plan.rate or learners.training.rate)
        targets = inputs.targets(teacher, layer, bool(self.recipe.teacher.backbone))
        loss = training.from_teacher(lower, plan, targets)
        self._train(name, network, lower, phase, loss, seed, complete, stem)

    def baseline(self, network: nn.Sequential, seed: int) -> None:
        name, phase = self.recipe.name("baseline", seed), self.recipe.learners.training
        stem, network = self._parted(network)
        loss = self.training[self._tag].after(stem).from_labels(network)
        self._train(name, network, network, phase, loss, seed, lambda _: True, stem)

    @property
    def _tag(self) -> Tagging:
        return self.validation.pictures.views.tag

    def _parted(self, learner: nn.Sequential) -> tuple[nn.Sequential | None, nn.Sequential]:
        """Its frozen stem, if it has one, and the layers that learn."""
        return cut(learner, "backbone") if self.recipe.learners.stem else (None, learner)

    def _train(
        self,
        name: str,
        network: nn.Module,
        part: nn.Module,
        phase: Phase,
        loss: Loss,
        seed: int,
        complete: Callable[[bool], bool] | None = None,
        stem: nn.Module | None = None,
    ) -> None:
        """Train `part`. With `complete`, the whole network is recorded as a learner.

        `complete(last)` prepares it for a checkpoint, and returns whether it can classify then.
        The network's input is the output of `stem`, if there is one.
        """
        learners, validation = self.recipe.learners, self.validation.after(stem)
        loop = TrainLoop(part, phase, len(self.training["none"].pictures.views), seed)
        if state := self.resume_state.resume():
            network.load_state_dict(state["network"])
            loop.restore(state["descent"])
        else:
            self.resume_state.save()
        writer = None
        if complete:
            place, track = self.study / "weights" / name, state and state["track"]
            writer = CheckpointWriter(
                self.study,
                place,
                network,
                learners.half,
                loop.epoch,
                track,
                self.recipe.learner_model,
            )
            if not state:
                writer.keep(validation.accuracy(network))
        while not loop.done:
            loop.run_epoch(loss, writer.step if writer else lambda: None)
            if writer and complete:
                kept = loop.done or loop.epoch in learners.keep
                classifies = kept and complete(loop.done)
                writer.end_epoch()
                if kept:
                    writer.keep(accuracy := validation.accuracy(network) if classifies else None)
                    if loop.done and accuracy is not None:
                        self.resume_state.finish(name, accuracy)
            if self.resume_state.due and not loop.done:
                states = {"network": network.state_dict(), "descent": loop.state()}
                self.resume_state.save(states | {"track": writer and writer.state()})
            self.report(f"Training {name}", loop.epoch, phase.epochs)


def _networks(recipe: Recipe) -> dict[str, NetworkSpec]:
    """The study's entries. Teacher and baselines are measured wherever a student is."""
    teacher = NetworkSpec(
        role="teacher",
        model=recipe.teacher_model,
        checkpoints=TEACHER_FILE,
        layers=tuple(sorted({student.layer for student in recipe.students.values()})),
        **vars(trained_input(recipe.data.size)),
        **recipe.measure.model_dump(exclude={"b", "grain"}, exclude_defaults=True),
    )
    networks = {"teacher": teacher}
    for seed in recipe.seeds:
        learner = teacher.changed(model=recipe.learner_model, training_seed=seed)
        baseline = recipe.name("baseline", seed)
        for name, student in recipe.students.items():
            networks[recipe.name(name, seed)] = learner.changed(
                role="student",
                checkpoints=f"weights/{recipe.name(name, seed)}",
                layers=(student.layer,),
                teacher="teacher",
                baseline=baseline,
                training_method=name,
                distilled_layer=student.layer if student.method == "features" else "fc3",
            )
        networks[baseline] = learner.changed(
            role="baseline", training_method="baseline", checkpoints=f"weights/{baseline}"
        )
    return networks
