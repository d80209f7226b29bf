"""From inspected networks and a folder of images to a study's manifest."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import numpy as np

from kdviz.data.dataset import ImagesSpec, list_photos
from kdviz.data.layouts.listing import Listing
from kdviz.errors import KdvizError, some, suggest
from kdviz.files.access import expanded, relative
from kdviz.networks.epochs import Series
from kdviz.networks.names import ModelName
from kdviz.study.manifest import NetworkSpec, Relations, Role

if TYPE_CHECKING:
    from kdviz.networks.inspection import Inspection

MOST_EPOCHS = 10
USUAL_LIMIT = 50  # photos, as the paper's authors measure


def role_for(name: str) -> Role:
    """`student` and `student-kd` are students."""
    roles: tuple[Role, ...] = get_args(Role)
    return next((role for role in roles if name.lower().startswith(role)), "other")


def split_source(source: str) -> tuple[ModelName | None, Path | None]:
    """What the user points at is either a model's name or the place of checkpoints."""
    return (ModelName.parse(source), None) if is_model_name(source) else (None, expanded(source))


def is_model_name(source: str) -> bool:
    is_spelled = re.match(r"(timm|torchvision|hf|kdviz):|.*\.py:\w+$", source)
    return bool(is_spelled) and not Path(source).exists()


def network_spec(
    inspection: "Inspection",
    relations: Relations,
    checkpoints: Path | None,
    folder: Path,
    layers: Sequence[str] = (),
    epochs: Sequence[int] = (),
    labels: Sequence[str] = (),
) -> NetworkSpec:
    """The entry for a study in `folder`. `labels` are the sorted classes of its photos."""
    known = [layer.name for layer in inspection.layers]
    for layer in layers:
        if layer not in known and layer.removesuffix(":input") not in known:
            raise KdvizError(f"The network has no layer {layer!r}. {suggest(layer, known)}")
    if absent := [epoch for epoch in epochs if epoch not in numbers(inspection.series)]:
        have = some(numbers(inspection.series), 12) or "no numbered one"
        raise KdvizError(f"There is no checkpoint of epoch {some(absent)}. There are: {have}.")
    values = {
        **relations.model_dump(),
        "model": inspection.model.spelt(folder),
        "checkpoints": checkpoints and relative(checkpoints, folder),
        "part": inspection.part,
        "epochs": sorted(set(epochs)) or None,
        "layers": list(dict.fromkeys(layers)) or [inspection.default_layer],
        "options": inspection.options or None,
        "size": inspection.size,
        "channels": inspection.channels,
        "mean": inspection.mean,
        "std": inspection.std,
    }
    names = list(inspection.class_names(labels))
    is_reordered = (
        not inspection.classes and names != list(labels) and len(names) == inspection.outputs
    )
    if inspection.own_classes or is_reordered:
        values["classes"] = names
    return NetworkSpec.checked(values, "the network's settings")


def numbers(series: Series | None) -> list[int]:
    return [number for number in series.files if number is not None] if series else []


def epochs_to_measure(runs: Mapping[str, Series | None]) -> dict[str, list[int]]:
    """At most ten for each run, shared where they can be, and closer together early on.

    A run is left out where that is all of its checkpoints, so that later ones are taken up too.
    """
    have = {name: epochs for name, series in runs.items() if len(epochs := numbers(series)) > 1}
    shared = sorted(set.intersection(*map(set, have.values()))) if have else []
    chosen = {}
    for name, own in have.items():
        pool = shared if len(shared) > 1 else own
        if len(pool) > MOST_EPOCHS:
            spare = (len(pool) - MOST_EPOCHS) * np.linspace(0, 1, MOST_EPOCHS) ** 2
            pool = [pool[place + round(extra)] for place, extra in enumerate(spare)]
        if (wanted := sorted({*pool, own[-1]})) != own:
            chosen[name] = wanted
    return chosen


def images_spec(images: Path, folder: Path, **settings: object) -> ImagesSpec:
    given = {key: value for key, value in settings.items() if value}
    return ImagesSpec.checked({"folder": relative(images, folder), **given}, "the images' settings")


def split_names(text: str | None) -> list[str]:
    return [label.strip() for label in (text or "").split(",") if label.strip()]


def all_labels(images: ImagesSpec, folder: Path) -> tuple[str, ...]:
    """The classes of all photos, sampled or not, sorted as trainers number them."""
    photos = list_photos(images.changed(limit=None, output_limit=None), folder).photos
    return tuple(sorted({photo.label for photo in photos if photo.label}))


def guess_classes(
    labels: tuple[str, ...], inspections: Iterable["Inspection"]
) -> tuple[str, ...] | None:
    """The labels, if a network has as many outputs and no names of its own for them."""
    return labels if any(f.outputs == len(labels) and not f.classes for f in inspections) else None


def with_epochs(
    specs: Mapping[str, NetworkSpec], runs: Mapping[str, Series | None]
) -> dict[str, NetworkSpec]:
    """The entries, with epochs chosen for the learners that have none."""
    open_ = {
        n: runs.get(n) for n, spec in specs.items() if spec.role != "teacher" and not spec.epochs
    }
    return {
        **specs,
        **{n: specs[n].changed(epochs=at) for n, at in epochs_to_measure(open_).items()},
    }


def describe_series(series: Series | None) -> str:
    if series is None:
        return "its own weights"
    if not (epochs := numbers(series)):
        return f"one checkpoint, {next(iter(series.files.values())).name}"
    if len(epochs) == 1:
        return f"one checkpoint, of {series.unit} {epochs[0]}"
    return f"{len(epochs)} checkpoints, {series.unit}s {epochs[0]} to {epochs[-1]}"


def describe_listing(listing: Listing, marked: Collection[str] = ()) -> str:
    """`marked` names the photos whose foreground the study holds itself."""
    photos = listing.photos
    labels = {photo.label for photo in photos if photo.label}
    parts = [
        "1 photo" if len(photos) == 1 else f"{len(photos)} photos",
        f"{sum(p.region is not None or p.name in marked for p in photos)} with a foreground",
        f"{len(labels)} classes" if len(labels) > 1 else "",
        f"{len(listing.left_out)} left out" if listing.left_out else "",
    ]
    return ", ".join(filter(None, parts))
