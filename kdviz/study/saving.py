"""The one check of a draft, and its one save."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kdviz.data.dataset import ImagesSpec, detect_layout, list_photos
from kdviz.data.images import InputSize
from kdviz.data.layouts.listing import Listing
from kdviz.errors import KdvizError
from kdviz.files.access import relative, require_folder, within
from kdviz.files.limits import require_photos
from kdviz.files.paths import MANIFEST
from kdviz.networks.epochs import find_series
from kdviz.networks.names import ModelName
from kdviz.study import authoring
from kdviz.study.draft import Draft, ImageSettings, NetworkDraft
from kdviz.study.manifest import Manifest, NetworkSpec, Relations, Role, write_manifest
from kdviz.study.parsing import parse_numbers, parse_options, parse_size
from kdviz.study.staging import UPLOADS

if TYPE_CHECKING:
    from kdviz.networks.inspection import Inspection

Placing = Callable[[Path], Path]  # where a file of the draft will be, once it is saved


@dataclass(frozen=True)
class Images:
    """`spec` names its folders by absolute path. `labels` are the classes of all its photos."""

    spec: ImagesSpec
    listing: Listing
    labels: tuple[str, ...]


@dataclass(frozen=True)
class NetworkInputs:
    """The arguments of `inspect_network`."""

    model: ModelName | None
    checkpoints: Path | None
    added: tuple[Path, ...]
    role: Role
    part: str | None
    options: dict[str, Any]
    size: InputSize | None
    channels: str | None
    mean: tuple[float, ...] | None
    std: tuple[float, ...] | None


def look_at_images(folders: tuple[Path, ...], settings: ImageSettings) -> Images:
    first, *added = folders
    given = asdict(settings) | {
        "layout": settings.layout or detect_layout(first),
        "split": settings.split.strip(),
        "labels": authoring.split_names(settings.labels),
        "added": list(map(str, added)),
    }
    spec = authoring.images_spec(first, Path(), **given).changed(folder=str(first))
    require_photos(len((listing := list_photos(spec, Path())).photos))
    return Images(spec, listing, authoring.all_labels(spec, Path()))


def inputs_of(network: NetworkDraft) -> NetworkInputs:
    named, typed = authoring.split_source(network.text) if network.text else (None, None)
    places, settings = [*filter(None, [typed]), *network.uploads], network.settings
    return NetworkInputs(
        named or (ModelName.parse(settings.model) if settings.model else None),
        places[0] if places else None,
        tuple(places[1:]),
        network.training.role,
        settings.part.strip() or None,
        parse_options(settings.options, "Options"),
        parse_size(settings.size, "The input size"),
        settings.channels,
        parse_numbers(settings.mean, float, "The mean"),
        parse_numbers(settings.std, float, "The standard deviation"),
    )


def save(
    draft: Draft,
    images: Images | KdvizError | None,
    inspections: Mapping[str, "Inspection | KdvizError"],
) -> Path:
    """Write the study, or else nothing at all. `inspections` are by the networks' names."""
    folder = draft.folder or _new_folder(draft.place)
    if isinstance(images, KdvizError):
        raise KdvizError(f"Photos: {images}")
    if images is None or all(network.is_empty for network in draft.networks):
        raise KdvizError("A study needs photos and at least one network.")
    stagings = [s.staging for s in (draft.images, *draft.networks) if s.staging.folder]

    def placed(path: Path) -> Path:
        for staged in (staging.folder for staging in stagings):
            if staged and path.is_relative_to(staged):
                return folder / UPLOADS / staged.name / path.relative_to(staged)
        return path

    manifest = _manifest(draft, images, inspections, folder, placed)
    for staging in stagings:
        staging.copy_into(folder)
    write_manifest(folder, manifest)
    draft.discard()
    return folder


def _manifest(
    draft: Draft,
    images: Images,
    inspections: Mapping[str, "Inspection | KdvizError"],
    folder: Path,
    placed: Placing,
) -> Manifest:
    specs, names = {}, [network.name for network in draft.networks if not network.is_empty]
    for network in draft.networks:
        try:
            if network.name in names:
                specs[network.name] = _entry(
                    network, inspections[network.name], names, images.labels, folder, placed
                )
            elif network.saved:
                raise KdvizError("it has no checkpoints now. Give it some, or remove the network.")
        except KdvizError as error:
            raise KdvizError(f"{network.name}: {error}") from None
    loaded = {name: one for name, one in inspections.items() if not isinstance(one, KdvizError)}
    old, guessed = draft.base, authoring.guess_classes(images.labels, loaded.values())
    first, *added = (relative(placed(place), folder) for place in draft.images.folders)
    values = {name: getattr(images.spec, name) for name in asdict(draft.images.settings)}
    values |= {"folder": first, "added": added or None} | (
        {} if images.spec.limit else {"output_limit": None}
    )
    new = {network.name for network in draft.networks if network.files != network.as_saved}
    return old.changed(
        title=draft.title.strip() or folder.name,
        grain=round(draft.grain, 6),
        classes=old.classes
        if old.classes and not (guessed and set(guessed) - set(old.classes))
        else guessed,
        images=old.images.changed(**values)
        if old.images
        else ImagesSpec.checked(values, "the photos' settings"),
        networks=authoring.with_epochs(
            specs, {n: one.series for n, one in loaded.items() if n in new}
        ),
    )


def _entry(
    network: NetworkDraft,
    inspection: "Inspection | KdvizError",
    names: list[str],
    labels: tuple[str, ...],
    folder: Path,
    placed: Placing,
) -> NetworkSpec:
    """An entry whose files were left alone stays, since its maps outlive its checkpoints."""
    if network.staging.clashing:
        raise KdvizError(f"say first what the second {network.staging.clashing[0].name} is.")
    values = asdict(network.training) | {
        "training_method": network.training.training_method.strip() or None
    }
    for key in ("teacher", "baseline"):
        if values[key] and values[key] not in names:
            raise KdvizError(f"its {key} is {values[key]}, which has no checkpoints.")
    relations = Relations.checked(values, "its settings")
    if network.saved and network.files == network.as_saved:
        return network.saved.changed(**relations.model_dump())
    if isinstance(inspection, KdvizError):
        raise inspection
    inputs, (layers, epochs) = inputs_of(network), vars(network.measured).values()
    if epochs and network.staging.folder:  # a checkpoint is uploaded to be measured
        epochs = [*epochs, *authoring.numbers(find_series(network.staging.folder))]
    model = replace(inspection.model, path=inspection.model.path and placed(inspection.model.path))
    place = inputs.checkpoints and placed(inputs.checkpoints)
    new = authoring.network_spec(
        replace(inspection, model=model), relations, place, folder, layers, epochs, labels
    )
    new = new.changed(added=[relative(placed(more), folder) for more in inputs.added] or None)
    return network.saved.changed(**new.model_dump(exclude_unset=True)) if network.saved else new


def _new_folder(text: str) -> Path:
    if not text.strip():
        raise KdvizError("Name a folder to save the study in.")
    folder = require_folder(within(Path(), text.strip().strip("\"'")).resolve())
    if (folder / MANIFEST).exists():
        raise KdvizError(f"{folder} is a study already. Name a new folder, or open that one.")
    return folder
