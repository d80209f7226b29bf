"""Who is whose teacher and baseline, at which layers, and which runs repeat one method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from kdviz.errors import some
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


def pairing_problems(manifest: Manifest) -> Iterator[str]:
    """Each partner that is ambiguous and each layer that has no match, with the remedy."""
    for student in _student_layers(manifest):
        for role in PARTNERS:
            names = _candidates(manifest, student.network, role)
            if len(names) > 1 and student.layer == manifest.networks[student.network].layers[0]:
                yield (
                    f"{student.network} has no {role}, because it could be any of {some(names)}. "
                    f'Choose one on the Study page, or write {role} = "{names[0]}" under '
                    f"[networks.{student.network}] in study.toml."
                )
            elif len(names) == 1 and not matching_layer(manifest, student, names[0]):
                yield (
                    f"{student} is not compared with its {role}: {names[0]} is measured at "
                    f"{some(manifest.networks[names[0]].layers)}. Add {student.layer} to its "
                    f"layers, or name the matching ones as {role}_layers under "
                    f"[networks.{student.network}] in study.toml."
                )


def training_method(manifest: Manifest, name: str) -> str | None:
    """The method that a run is declared to be a repeat of.

    kdviz 0.1's trainer had no such key, so its students are known by the whole entry it wrote.
    """
    spec = manifest.networks[name]
    suffix = f"-seed{spec.training_seed}"
    entry = (spec.checkpoints, spec.teacher, spec.baseline)
    by_trainer = name.endswith(suffix) and entry == (
        f"weights/{name}",
        "teacher",
        f"baseline{suffix}",
    )
    return spec.training_method or (name.removesuffix(suffix) if by_trainer else None)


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
