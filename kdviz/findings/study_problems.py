"""What a report leaves out or lacks, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kdviz.concepts import countable
from kdviz.errors import Problem, listed, some
from kdviz.findings.predictions import covered
from kdviz.findings.prerequisites import foreground_note
from kdviz.findings.stacks import Stack, read_foregrounds
from kdviz.measure.planning import OUTDATED, lost_words, plan
from kdviz.study.pairing import training_method
from kdviz.study.privacy import for_others
from kdviz.study.scope import Scope
from kdviz.study.study import Study


def study_problems(study: Study, scope: Scope, stacks: Sequence[Stack]) -> list[Problem]:
    """Return the problems of a study and of these stacks, with no folder of this machine."""
    disputes = ((name, study.dispute(network)) for name, network in study.networks.items())
    problems = [
        *study.manifest.unused(),
        *(dispute.problem(name) for name, dispute in disputes if dispute),
        *covered(study, scope).problems,
        *study.problems,
        *study.without_maps,
        *_of_maps(study, scope),
        *_unpooled_seeds(study),
        *_of_counts(study, scope, stacks),
    ]
    return [
        replace(one, sentence=for_others(one, study.folder, study.manifest))
        for one in dict.fromkeys(problems)
    ]


def _of_maps(study: Study, scope: Scope) -> Iterator[Problem]:
    networks, maps, todo = study.networks.values(), scope.maps, plan(study, scope)
    keys = (maps.key(n, c, x) for n in networks for c in n.measured for x in n.spec.layers)
    if len(devices := sorted(study.results.noise_devices(keys))) > 1:
        sentence = (
            f"The maps were measured on {listed(devices)}, which draw different noise from one "
            "seed. So not every epoch has the same noise, and ρ can come out a little low."
        )
        yield Problem("remark", "setting", "device", sentence)
    if todo.missing and todo.stored:
        command = study.measure_command(scope)
        verb = "is" if todo.missing == 1 else "are"
        sentence = f"{todo.missing} of {todo.wanted} maps {verb} missing. Run {command}."
        yield Problem("not measured", "study", "", sentence)
    if todo.lost:
        yield Problem("gone", "study", "", lost_words(todo.lost))
    if todo.outdated:
        yield Problem("remark", "study", "", OUTDATED)


def _unpooled_seeds(study: Study) -> Iterator[Problem]:
    seeds = {
        name: network.spec.training_seed
        for name, network in study.networks.items()
        if network.spec.role == "student"
        and network.spec.training_seed is not None
        and not training_method(study.manifest, name)
    }
    if len(set(seeds.values())) > 1:
        sentence = (
            f"{some(seeds)} have training seeds, but are not pooled. "
            "Give the repeats of one method the same `training_method`."
        )
        yield Problem("remark", "setting", "training_method", sentence)


def _of_counts(study: Study, scope: Scope, stacks: Sequence[Stack]) -> Iterator[Problem]:
    """What the counts leave out. With nothing to count, the weight distance is not mentioned."""
    photos = scope.photos
    if unclassed := len(photos) - len(photos.counted):
        sentence = f"Photos of no class, left out of every mean: {unclassed}."
        yield Problem("left out", "setting", "classes", sentence)
    counted = countable(read_foregrounds(study, photos.counted)[0])
    if counted.any() and (lost := (~counted).sum()):
        sentence = f"Photos with no foreground or no background, left out of every mean: {lost}."
        yield Problem("left out", "setting", "foreground", sentence)
    if words := foreground_note(study, photos.counted):
        yield Problem("remark", "setting", "foreground", words)
    for one in stacks:
        yield from (p for p in one.problems if counted.any() or p is not one.distances.problem)
