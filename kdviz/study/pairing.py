"""Who is whose teacher and baseline, at which layers, and which runs repeat one method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from kdviz.errors import Problem, some
from kdviz.study.manifest import Manifest

Partner = Literal["teacher", "baseline"]
PARTNERS: tuple[Partner, ...] = ("teacher", "baseline")


@dataclass(frozen=True)
class NetworkLayer:
    network: str
    layer: str

    def __str__(self) -> str:
        return f"{self.network} at {self.layer}"


@dataclass(frozen=True)
class Pairing:
    """One layer of a student, and the layers that it is compared with."""

    student: NetworkLayer
    teacher: NetworkLayer | None
    baseline: NetworkLayer | None


def pairings(manifest: Manifest) -> list[Pairing]:
    def beside(student: NetworkLayer, role: Partner) -> NetworkLayer | None:
        other = partner(manifest, student.network, role)
        layer = other and matching_layer(manifest, student, other)
        return NetworkLayer(other, layer) if other and layer else None

    return [
        Pairing(student, beside(student, "teacher"), beside(student, "baseline"))
        for student in _student_layers(manifest)
    ]


def partner(manifest: Manifest, student: str, role: Partner) -> str | None:
    """The student's teacher or baseline, or None if there is none or it is ambiguous."""
    names = _candidates(manifest, student, role)
    return names[0] if len(names) == 1 else None


def teacher_of(manifest: Manifest, name: str) -> str | None:
    """The teacher that a student or a baseline is set against. A baseline has its students'."""
    spec = manifest.networks[name]
    if spec.role not in ("student", "baseline"):
        return None
    students = [n for n, other in manifest.networks.items() if other.role == "student"]
    own = [n for n in students if partner(manifest, n, "baseline") == name]
    teachers = {partner(manifest, student, "teacher") for student in own}
    if len(teachers) == 1 and not spec.teacher:
        return teachers.pop()
    return partner(manifest, name, "teacher")


def likeness_layers(manifest: Manifest, name: str, teacher: str) -> tuple[str, str] | None:
    """The first of a network's layers that has a match in the teacher, and that match.

    Failing that, two networks with one layer each are compared at those.
    """
    own, theirs = manifest.networks[name].layers, manifest.networks[teacher].layers
    matches = ((x, matching_layer(manifest, NetworkLayer(name, x), teacher)) for x in own)
    only = (own[0], theirs[0]) if len(own) == len(theirs) == 1 else None
    return next(((layer, match) for layer, match in matches if match), only)


def matching_layer(manifest: Manifest, given: NetworkLayer, other: str) -> str | None:
    """The measured layer of the network `other` that corresponds to `given`.

    It is the one that the study declares, or else the one of the same name. Networks of different
    architectures have no names in common, so there the other's only layer is taken, for the given
    network's only layer or its distilled one. A place in the list means nothing.
    """
    declared = _declared(manifest, given.network, other) | {
        theirs: ours for ours, theirs in _declared(manifest, other, given.network).items()
    }
    if given.layer in declared:
        return declared[given.layer]
    own, theirs = manifest.networks[given.network], manifest.networks[other]
    if given.layer in theirs.layers:
        return given.layer
    is_main = len(own.layers) == 1 or given.layer == own.distilled_layer
    if own.model != theirs.model and len(theirs.layers) == 1 and is_main:
        return theirs.layers[0]
    return None


def layer_choices(manifest: Manifest, names: Sequence[str]) -> list[str]:
    """Every layer that one of these networks measures, the students' first."""
    specs = sorted((manifest.networks[n] for n in names), key=lambda spec: spec.role != "student")
    return list(dict.fromkeys(layer for spec in specs for layer in spec.layers))


def layers_beside(manifest: Manifest, names: Sequence[str], layer: str) -> dict[str, str]:
    """By network, the layer to show when `layer` is chosen. One that has none is left out."""
    having = [name for name in names if layer in manifest.networks[name].layers]
    having.sort(key=lambda name: manifest.networks[name].role != "student")
    matches = (
        (other, matching_layer(manifest, NetworkLayer(name, layer), other))
        for name in reversed(having)  # so that the first student's match is the one kept
        for other in names
    )
    layers = {other: match for other, match in matches if match}
    return {name: layers[name] for name in names if name in layers}


def pairing_problems(manifest: Manifest) -> Iterator[Problem]:
    """Each partner that is ambiguous and each layer that has no match, with the remedy."""
    for student in _student_layers(manifest):
        for role in PARTNERS:
            names = _candidates(manifest, student.network, role)
            if len(names) > 1 and student.layer == manifest.networks[student.network].layers[0]:
                sentence = (
                    f"{student.network} has no {role}, because it could be any of {some(names)}. "
                    f'Choose one on the Study page, or write {role} = "{names[0]}" under '
                    f"[networks.{student.network}] in study.toml."
                )
                yield Problem("ambiguous", "network", student.network, sentence)
            elif len(names) != 1 or not manifest.networks[names[0]].layers:
                continue
            elif not matching_layer(manifest, student, names[0]):
                sentence = (
                    f"{student} is not compared with its {role}: {names[0]} is measured at "
                    f"{some(manifest.networks[names[0]].layers)}. Add {student.layer} to its "
                    f"layers, or name the matching ones as {role}_layers under "
                    f"[networks.{student.network}] in study.toml."
                )
                yield Problem("unmatched", "network", student.network, sentence)


def training_method(manifest: Manifest, name: str) -> str | None:
    """The method that a run is declared to be a repeat of."""
    return manifest.networks[name].training_method


def methods(manifest: Manifest) -> dict[str, list[str]]:
    """The runs of each training method that has more than one."""
    runs: dict[str, list[str]] = {}
    for name in manifest.networks:
        if method := training_method(manifest, name):
            runs.setdefault(method, []).append(name)
    return {method: names for method, names in runs.items() if len(names) > 1}


def by_seed(manifest: Manifest) -> dict[str, list[str]]:
    """For each training seed, one run of each method and every network that is no repeat.

    Runs that declare no seed are taken in their order. With no repeats, the result is empty.
    """
    seed_of: dict[str, str] = {}
    for names in methods(manifest).values():
        seeds = [manifest.networks[name].training_seed for name in names]
        declared = None not in seeds and len(set(seeds)) == len(seeds)
        labels = map(str, seeds) if declared else (f"run {n + 1}" for n in range(len(names)))
        seed_of |= dict(zip(names, labels, strict=True))
    return {
        seed: [name for name in manifest.networks if seed_of.get(name, seed) == seed]
        for seed in seed_of.values()
    }


def runs_beside(manifest: Manifest) -> list[str]:
    """The networks of the first training seed or, with no repeats, all of them."""
    return next(iter(by_seed(manifest).values()), list(manifest.networks))


def _student_layers(manifest: Manifest) -> list[NetworkLayer]:
    students = ((n, spec) for n, spec in manifest.networks.items() if spec.role == "student")
    return [NetworkLayer(name, layer) for name, spec in students for layer in spec.layers]


def _candidates(manifest: Manifest, student: str, role: Partner) -> list[str]:
    """The one that the student names, else those of the role with its training seed, else all."""
    spec = manifest.networks[student]
    if named := getattr(spec, role):
        return [named]
    having = {n: other for n, other in manifest.networks.items() if other.role == role}
    same_seed = [n for n, other in having.items() if other.training_seed == spec.training_seed]
    return same_seed if same_seed and spec.training_seed is not None else list(having)


def _declared(manifest: Manifest, student: str, other: str) -> dict[str, str]:
    spec = manifest.networks[student]
    for role in PARTNERS:
        if (layers := getattr(spec, f"{role}_layers")) and partner(
            manifest, student, role
        ) == other:
            pairs = zip(spec.layers, layers, strict=True)
            return {a: b for a, b in pairs if b in manifest.networks[other].layers}
    return {}
