"""`kdviz init`."""

import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kdviz.cli.terminal import GRAIN_HELP, OPTIONS_HELP, err, out, progress_bars
from kdviz.entropy.result import GRAIN, require_grain, span
from kdviz.errors import KdvizError, suggest
from kdviz.files.limits import require_photos
from kdviz.networks.names import ModelName
from kdviz.study.parsing import parse_numbers, parse_options, parse_size

if TYPE_CHECKING:
    from kdviz.study.manifest import Relations

SHOWN_LEFT_OUT = 5
SOURCE = "A checkpoint, a folder of epochs, or a pretrained model's name."


def _source(help: str = SOURCE, metavar: str = "SOURCE") -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Networks")


def _setting(metavar: str, help: str) -> Any:
    panel = "Network settings: VALUE for all, or NAME=VALUE for one"
    return typer.Option(metavar=metavar, help=help, rich_help_panel=panel)


def _of_images(help: str, **limits: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Images", **limits)


Each = list[str] | None


def init(
    folder: Annotated[Path, typer.Argument(help="The new study's folder.")],
    images: Annotated[Path, _of_images("A folder of photos, or a dataset's top folder.")],
    teacher: Annotated[str | None, _source()] = None,
    student: Annotated[str | None, _source()] = None,
    baseline: Annotated[str | None, _source()] = None,
    network: Annotated[Each, _source("Any further network.", "NAME=SOURCE")] = None,
    model: Annotated[Each, _setting("MODEL", "The architecture, if it is not recognised.")] = None,
    part: Annotated[Each, _setting("PART", "Which network, of several in one file.")] = None,
    layer: Annotated[Each, _setting("A,B", "By default, what feeds the classifier.")] = None,
    size: Annotated[Each, _setting("N|H,W", "The input's side, or its height and width.")] = None,
    channels: Annotated[Each, _setting("RGB|BGR", "The input's channel order.")] = None,
    mean: Annotated[Each, _setting("R,G,B", "The input's normalisation.")] = None,
    std: Annotated[Each, _setting("R,G,B", "The input's normalisation.")] = None,
    options: Annotated[Each, _setting("KEY=VALUE,…", OPTIONS_HELP)] = None,
    epochs: Annotated[
        Each, _setting("0,5,10", "By default, up to ten that the runs share.")
    ] = None,
    role: Annotated[
        Each, _setting("ROLE", "teacher, student, baseline or other. By default, from the name.")
    ] = None,
    teacher_of: Annotated[Each, _setting("NETWORK", "A student's teacher, of several.")] = None,
    baseline_of: Annotated[Each, _setting("NETWORK", "A student's baseline, of several.")] = None,
    training_seed: Annotated[Each, _setting("N", "The seed that it was trained with.")] = None,
    training_method: Annotated[
        Each, _setting("TEXT", "Students that share it are pooled as repeats.")
    ] = None,
    layout: Annotated[
        str | None, _of_images("folder, voc, ilsvrc, cub, pets, coco, labelme, yolo.")
    ] = None,
    split: Annotated[str | None, _of_images("One of the dataset's lists, such as val.")] = None,
    labels: Annotated[str | None, _of_images("Only these classes, with commas between.")] = None,
    foreground: Annotated[
        str | None,
        _of_images(
            "mask or box, where there are both. auto finds the object where there is neither."
        ),
    ] = None,
    crop: Annotated[float | None, _of_images("Crop to this many times the object's box.")] = None,
    limit: Annotated[int, _of_images("Measure a sample of this many; 0 for all.", min=0)] = 50,
    grain: Annotated[float | None, typer.Option(help=GRAIN_HELP)] = None,
) -> None:
    """Write a study from checkpoints and images."""
    from kdviz.data.dataset import detect_layout, list_photos
    from kdviz.files.paths import MANIFEST
    from kdviz.findings.prerequisites import missing_prerequisites
    from kdviz.study import authoring
    from kdviz.study.manifest import Manifest, write_manifest
    from kdviz.study.study import Study

    if (folder / MANIFEST).exists():
        raise KdvizError(f"{folder} is a study already. Edit its {MANIFEST}, or name a new folder.")
    settings = {} if grain is None else {"grain": require_grain(grain)}
    sources = _sources(
        {"teacher": teacher, "student": student, "baseline": baseline}, network or []
    )
    models, parts, layers, sizes, orders, means, stds, wanted = (
        _by_network(values or [], sources)
        for values in (model, part, layer, size, channels, mean, std, epochs)
    )
    chosen_options = _by_network(options or [], sources, has_equals=True)
    relations = _relations(sources, role, teacher_of, baseline_of, training_seed, training_method)
    photos = authoring.images_spec(
        images,
        folder,
        layout=layout or detect_layout(images),
        split=split,
        labels=authoring.split_names(labels),
        foreground=foreground,
        crop=crop,
        limit=limit,
    )
    listing = list_photos(photos, folder)
    require_photos(len(listing.photos))
    out.print(f"Images: {authoring.describe_listing(listing)} ({photos.layout} layout)")

    for reason in listing.left_out[:SHOWN_LEFT_OUT]:
        err.print(f"Left out: {reason}")

    from kdviz.networks.inspection import inspect_network
    from kdviz.study.trial import try_network

    classes = authoring.all_labels(photos, folder)
    inspections, specs = {}, {}
    for name, source in sources.items():
        named, checkpoints = authoring.split_source(source)
        own = relations[name]
        try:
            loaded, inspections[name] = inspect_network(
                named or (ModelName.parse(models[name]) if name in models else None),
                checkpoints,
                role=own.role,
                part=parts.get(name),
                options=parse_options(chosen_options.get(name), "--options"),
                size=parse_size(sizes.get(name), "--size"),
                channels=orders.get(name),
                mean=parse_numbers(means.get(name), float, "--mean"),
                std=parse_numbers(stds.get(name), float, "--std"),
            )
            chosen = authoring.split_names(layers.get(name))
            at = parse_numbers(wanted.get(name), int, "--epochs") or ()
            at = at if len(authoring.numbers(inspections[name].series)) > 1 else ()
            specs[name] = authoring.network_spec(
                inspections[name], own, checkpoints, folder, chosen, at, classes
            )
        except KdvizError as error:
            raise KdvizError(f"{name}: {error}") from None
        series = authoring.describe_series(inspections[name].series)
        out.print(f"{name}: {inspections[name].model}, {series}")
        out.print(f"  Measured at {', '.join(specs[name].layers)}.")
        trial = try_network(loaded, inspections[name], listing, classes)
        for line in [*inspections[name].input_words, *trial.lines, *inspections[name].notes]:
            out.print(f"  {line}")
        if trial.warning:
            err.print(f"Warning: {name}: {trial.warning}")

    _warn_unused(
        "--model",
        model,
        [n for n, s in sources.items() if not authoring.is_model_name(s)],
        "its source names the model",
    )
    _warn_unused(
        "--epochs", epochs, [n for n, spec in specs.items() if spec.epochs], "it has one checkpoint"
    )
    students = [name for name, spec in specs.items() if spec.role == "student"]
    for flag, entries in (("--teacher-of", teacher_of), ("--baseline-of", baseline_of)):
        _warn_unused(flag, entries, students, "there is no student")

    manifest = Manifest().changed(
        title=folder.resolve().name,
        b=0.2,
        **settings,
        classes=authoring.guess_classes(classes, inspections.values()),
        images=photos,
        networks=authoring.with_epochs(
            specs, {name: one.series for name, one in inspections.items()}
        ),
    )
    write_manifest(folder, manifest)
    flag = (
        " --allow-code" if any(one.model.kind == "factory" for one in inspections.values()) else ""
    )
    if foreground == "auto":
        _find_foregrounds(folder)
    for warning in missing_prerequisites(Study(folder)):
        err.print(f"Warning: {warning}")
    if grain is None:
        out.print(f"The maps will be the paper's. --grain {GRAIN} finds the object far better.")
    out.print(f"Wrote {folder / MANIFEST}. Next:")
    for command in ("measure", "app"):
        out.print(f"  kdviz {command} {shlex.quote(str(folder))}{flag}")


def _find_foregrounds(folder: Path) -> None:
    """What fails here is tried again by `kdviz measure`."""
    from kdviz.measure.planning import pending_foregrounds
    from kdviz.measure.runner import ModelRunner
    from kdviz.study.study import Study

    study, runner = Study(folder), ModelRunner()
    tasks = pending_foregrounds(study)
    with progress_bars() as bar:
        for done, task in enumerate(tasks):
            progress = span(lambda at: bar("Foregrounds", at, len(tasks)), done, done + 1)
            study.store.put(results := runner.run(task, progress))
            for problem in results.problems:
                err.print(f"Warning: {problem}")
            if results.failed:
                break
    out.print(f"Model-labelled foregrounds: {len(study.model_labelled(study.listing.photos))}")


def _sources(by_role: dict[str, str | None], further: list[str]) -> dict[str, str]:
    sources = {role: source for role, source in by_role.items() if source}
    for entry in further:
        name, _, source = entry.partition("=")
        if not (name and source) or name in sources:
            raise KdvizError(f"--network takes NAME=SOURCE with a new name, not {entry!r}.")
        sources[name] = source
    if not sources:
        raise KdvizError("Name at least one of --teacher, --student, --baseline and --network.")
    return sources


def _relations(names: dict[str, str], *flags: Each) -> "dict[str, Relations]":
    """A teacher or baseline that is given for all networks holds for the students alone."""
    from kdviz.study.authoring import role_for
    from kdviz.study.manifest import Relations

    roles, teachers, baselines, seeds, methods = (_by_network(f or [], names) for f in flags)
    relations = {}
    for name in names:
        values = {
            "role": roles.get(name, role_for(name)),
            "training_seed": seeds.get(name),
            "training_method": methods.get(name),
        }
        if values["role"] == "student":
            values |= {"teacher": teachers.get(name), "baseline": baselines.get(name)}
        elif any(entry.startswith(f"{name}=") for flag in flags[1:3] for entry in flag or ()):
            raise KdvizError(
                f"{name} is no student, so it has no partner. Add --role {name}=student."
            )
        relations[name] = Relations.checked(values, f"the settings of {name}")
    return relations


def _by_network(
    entries: list[str], names: dict[str, str], has_equals: bool = False
) -> dict[str, str]:
    """`VALUE` holds for every network, and `NAME=VALUE` overrules it for one.

    `has_equals` is for values that themselves hold an `=`.
    """
    given: dict[str | None, str] = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        is_for_all = not equals or re.search(r"[/\\]", name) or (has_equals and name not in names)
        if not is_for_all and name not in names:
            raise KdvizError(f"{entry!r} names no network of this study. {suggest(name, names)}")
        whose, value = (None, entry) if is_for_all else (name, value)
        if given.get(whose, value) != value:
            err.print(
                f"Warning: {value!r} replaces {given[whose]!r}, which was given for the same "
                "setting."
            )
        given[whose] = value
    return {
        name: given.get(name, given.get(None, "")) for name in names if given.keys() & {name, None}
    }


def _warn_unused(flag: str, entries: Each, users: list[str], reason: str) -> None:
    """`users` are the networks that the flag can apply to."""
    for entry in entries or ():
        name, equals, _ = entry.partition("=")
        if not users or (equals and not re.search(r"[/\\]", name) and name not in users):
            err.print(f"Warning: {flag} {entry} has no effect, because {reason}.")
