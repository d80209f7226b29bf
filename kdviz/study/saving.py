"""The one check of a draft, and its one save."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path

from kdviz.data.dataset import ImagesSpec
from kdviz.data.layouts.factory import Factory
from kdviz.errors import KdvizError, QuestionError, some
from kdviz.files.access import relative, require_folder, within
from kdviz.files.paths import MANIFEST
from kdviz.networks.epochs import find_series
from kdviz.study import authoring
from kdviz.study.authoring import Candidate, Photos
from kdviz.study.draft import Draft
from kdviz.study.draft_images import ImageSettings
from kdviz.study.draft_network import NetworkDraft
from kdviz.study.manifest import Manifest, NetworkSpec, Relations, write_manifest
from kdviz.study.pairing import PARTNERS
from kdviz.study.parsing import split_names
from kdviz.study.staging import UPLOADS

Placing = Callable[[Path], Path]  # where a file of the draft will be, once it is saved
Outcomes = Mapping[str, Candidate | KdvizError]  # by the networks' names

MATCHES = ("teacher_layers", "baseline_layers", "distilled_layer")


def look_at_images(
    folders: tuple[Path, ...],
    settings: ImageSettings,
    saved: ImagesSpec | None = None,
    study: Path | None = None,
) -> Photos:
    """The photos as the study will have them. The keys that the page lacks stay as `saved`.

    A dataset factory is never run from here. Its photos are those that its `study` has kept.
    """
    first, *added = folders
    if Factory.at(first) and not study:
        raise KdvizError(
            f"{first} is Python code, which only the command line runs. "
            "Give it to `kdviz init` as --images."
        )
    given = asdict(settings) | {
        "split": settings.split.strip(),
        "labels": split_names(settings.labels),
        "limit": settings.limit or 0,
        "added": list(map(str, added)),
    }
    given |= saved.model_dump(include={"class_folder", "each_object", "held_out"}) if saved else {}
    return Photos.at(first, study or Path(), may_run=False, **given)


def save(
    draft: Draft, photos: Photos | KdvizError | None, outcomes: Outcomes
) -> tuple[Path, list[str]]:
    """Write the study, or else nothing at all. Return its folder, and what had to be taken out."""
    folder = draft.folder or _new_folder(draft.place)
    if draft.images.staging.waiting:
        raise KdvizError("Photos: say first what the uploaded pictures are.")
    if isinstance(photos, KdvizError):
        raise KdvizError(f"Photos: {_words(photos)}")
    if photos is None or all(network.is_empty for network in draft.networks):
        raise KdvizError("A study needs photos and at least one network.")
    names = Counter(photo.name for photo in photos.listing.photos)
    if draft.images.staging.files and (twice := [name for name, n in names.items() if n > 1]):
        raise KdvizError(
            f"Photos: both the folder and the uploads have {some(twice, 3)}. Remove those "
            "uploads, and upload them again."
        )
    stagings = [s.staging for s in (draft.images, *draft.networks) if s.staging.folder]

    def placed(path: Path) -> Path:
        for staged in (staging.folder for staging in stagings):
            if staged and path.is_relative_to(staged):
                return folder / UPLOADS / staged.name / path.relative_to(staged)
        return path

    manifest, remarks = _manifest(draft, photos, outcomes, folder, placed)
    for staging in stagings:
        staging.copy_into(folder)
    write_manifest(folder, manifest)
    draft.discard()
    return folder, remarks


def _manifest(
    draft: Draft, photos: Photos, outcomes: Outcomes, folder: Path, placed: Placing
) -> tuple[Manifest, list[str]]:
    entries, names = {}, [network.name for network in draft.networks if not network.is_empty]
    for network in draft.networks:
        try:
            if network.staging.waiting:
                raise KdvizError("say first whether the upload is of another run.")
            if network.name in names:
                entries[network.name] = _entry(
                    network, outcomes[network.name], names, folder, placed
                )
            elif network.saved:
                raise KdvizError("it has no checkpoints now. Give it some, or remove the network.")
        except KdvizError as error:
            raise KdvizError(f"{network.name}: {_words(error)}") from None
    first, *added = (relative(placed(place), folder) for place in draft.images.folders)
    values = {key: getattr(photos.spec, key) for key in asdict(draft.images.settings)}
    values |= {"folder": first, "added": added or None}
    images, limit = draft.base.images or photos.spec, photos.spec.limit
    values |= (
        {"output_limit": limit and max(limit, images.output_limit)} if images.output_limit else {}
    )
    remarks = _restore_matches(draft, entries)
    new = [network.name for network in draft.networks if network.files != network.as_saved]
    manifest = authoring.make_study(
        draft.base,
        photos,
        entries,
        {n: one.inspection.series for n in new if isinstance(one := outcomes.get(n), Candidate)},
        title=draft.title.strip() or folder.name,
        grain=round(draft.grain, 6),
        images=images.changed(**values),
    )
    return manifest, remarks


def _restore_matches(draft: Draft, entries: dict[str, NetworkSpec]) -> list[str]:
    """Give each entry its saved matches of layers, as far as those layers are still measured.

    The page has no field for them. So one that cannot stay is taken out, and a sentence says so.
    """
    remarks, saved = [], {network.name: network.saved for network in draft.networks}
    for name, entry in entries.items():
        if not (old := saved[name]):
            continue
        kept: dict[str, object] = {}
        for role in PARTNERS:
            named = getattr(entry, role)
            partners = [e for n, e in entries.items() if (n == named if named else e.role == role)]
            measured = {layer for partner in partners for layer in partner.layers}
            matches = dict(zip(old.layers, getattr(old, f"{role}_layers") or (), strict=False))
            layers = [matches.get(layer) for layer in entry.layers]
            kept |= {f"{role}_layers": layers} if layers and measured.issuperset(layers) else {}
        if old.distilled_layer and (
            old.distilled_layer in entry.layers or old.layers == entry.layers
        ):
            kept["distilled_layer"] = old.distilled_layer
        kept = kept if entry.role == "student" else {}
        entries[name] = entry.changed(**kept)
        remarks += [
            f"{key} of {name} was taken out, because the networks or layers that it names have "
            "changed."
            for key in MATCHES
            if getattr(old, key) and key not in kept
        ]
    return remarks


def _entry(
    network: NetworkDraft,
    found: Candidate | KdvizError,
    names: list[str],
    folder: Path,
    placed: Placing,
) -> NetworkSpec:
    """Make a network's entry. One with unchanged files stays, as maps outlive checkpoints."""
    values = asdict(network.training) | {
        "training_method": network.training.training_method.strip() or None
    }
    for key in PARTNERS:
        if values[key] and values[key] not in names:
            raise KdvizError(f"its {key} is {values[key]}, which has no checkpoints.")
    relations, saved = Relations.checked(values, "its settings"), network.saved
    saved = saved and NetworkSpec(**saved.model_dump(exclude_unset=True, exclude={*MATCHES}))
    if saved and network.files == network.as_saved:
        saved = saved.changed(**relations.model_dump())
        is_open = saved.classes_assumed or not saved.classes
        if is_open and isinstance(found, Candidate) and found.assumed:  # the photos may be others
            return saved.changed(classes=found.classes, classes_assumed=True)
        return saved
    if isinstance(found, KdvizError):
        raise found
    layers, epochs = vars(network.measured).values()
    if epochs and network.staging.place and "epochs" not in network.entered:
        # A checkpoint is uploaded to be measured.
        epochs = [*epochs, *authoring.numbers(find_series(network.uploads[-1]))]
    model = found.inspection.model
    inspection = replace(
        found.inspection, model=replace(model, path=model.path and placed(model.path))
    )
    found = replace(found, inspection=inspection, places=tuple(map(placed, found.places)))
    new = found.entry(relations, folder, layers, epochs)
    return saved.changed(**new.model_dump(exclude_unset=True)) if saved else new


def _words(error: KdvizError) -> str:
    """Word an error without its flags, since the page offers the answers itself."""
    return error.question if isinstance(error, QuestionError) else str(error)


def _new_folder(text: str) -> Path:
    if not text.strip():
        raise KdvizError("Name a folder to save the study in.")
    folder = require_folder(within(Path(), text.strip().strip("\"'")).resolve())
    if (folder / MANIFEST).exists():
        raise KdvizError(f"{folder} is a study already. Name a new folder, or open that one.")
    return folder
