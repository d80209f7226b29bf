"""`kdviz init`."""

import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kdviz.cli.terminal import GRAIN_HELP, OPTIONS_HELP, SETTINGS, err, out, progress_bars
from kdviz.entropy.result import require_grain, span
from kdviz.errors import KdvizError, QuestionError, flag, listed, suggest
from kdviz.study.parsing import Settings, parse_numbers, split_names

if TYPE_CHECKING:
    from kdviz.study.authoring import Candidate, Photos
    from kdviz.study.manifest import Relations

ROLES = ("teacher", "student", "baseline")
RELATIONS = ("role", "teacher_of", "baseline_of", "training_seed", "training_method")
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
    images: Annotated[
        Path, _of_images("A folder of photos, a dataset's top folder, or a factory FILE.py:NAME.")
    ],
    teacher: Annotated[Each, _source()] = None,
    student: Annotated[Each, _source()] = None,
    baseline: Annotated[Each, _source()] = None,
    network: Annotated[Each, _source("Any further network.", "NAME=SOURCE")] = None,
    model: Annotated[Each, _setting("MODEL", "The architecture, if it is not recognised.")] = None,
    part: Annotated[Each, _setting("PART", "Which network, of several in one file.")] = None,
    layer: Annotated[Each, _setting("A,B", "By default, what feeds the classifier.")] = None,
    preset: Annotated[Each, _setting(*SETTINGS["preset"])] = None,
    size: Annotated[Each, _setting(*SETTINGS["size"])] = None,
    fit: Annotated[Each, _setting(*SETTINGS["fit"])] = None,
    interpolation: Annotated[Each, _setting(*SETTINGS["interpolation"])] = None,
    channels: Annotated[Each, _setting(*SETTINGS["channels"])] = None,
    mean: Annotated[Each, _setting(*SETTINGS["mean"])] = None,
    std: Annotated[Each, _setting(*SETTINGS["std"])] = None,
    classes: Annotated[Each, _setting(*SETTINGS["classes"])] = None,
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
        str | None,
        _of_images("folder, voc, ilsvrc, cub, pets, coco, labelme, yolo, cifar, parquet."),
    ] = None,
    split: Annotated[
        str | None, _of_images("One of the dataset's splits, or all. By default, the held-out one.")
    ] = None,
    training_images: Annotated[
        Path | None, _of_images("The photos that the students were trained on, for Diagnosis.")
    ] = None,
    training_split: Annotated[
        str | None, _of_images("The split that they were trained on, for Diagnosis.")
    ] = None,
    labels: Annotated[str | None, _of_images("Only these classes, with commas between.")] = None,
    foreground: Annotated[
        str | None,
        _of_images(
            "mask or box, where there are both. auto finds the object where there is neither."
        ),
    ] = None,
    crop: Annotated[float | None, _of_images("Crop to this many times the object's box.")] = None,
    limit: Annotated[
        int | None,
        _of_images("Make maps of a sample of this many, by default 50; 0 for all.", min=0),
    ] = None,
    grain: Annotated[float | None, typer.Option(help=GRAIN_HELP)] = None,
) -> None:
    """Write a study from checkpoints and images."""
    typed = dict(locals())
    from kdviz.data.layouts.splits import ALL
    from kdviz.files.access import expanded, relative
    from kdviz.files.paths import MANIFEST
    from kdviz.findings.prerequisites import missing_prerequisites
    from kdviz.study import authoring
    from kdviz.study.manifest import Manifest, write_manifest
    from kdviz.study.study import Study
    from kdviz.study.training_photos import list_training, training_place

    if (folder / MANIFEST).exists():
        raise KdvizError(f"{folder} is a study already. Edit its {MANIFEST}, or name a new folder.")
    grain = grain and require_grain(grain)
    sources = _sources({role: typed[role] for role in ROLES}, network or [])
    keys = (*(field.name for field in fields(Settings)), "layer", "epochs", *RELATIONS)
    flags = {key: Flag(key, typed[key] or [], sources) for key in keys}
    relations = _relations(flags, sources)
    parts = {name: authoring.split_source(source) for name, source in sources.items()}
    with_files = [name for name, (_, places) in parts.items() if places]
    flags["model"].keep_to(with_files, "the source names the model")
    flags["part"].keep_to(with_files, "there is no checkpoint")

    chosen = {key: typed[key] for key in ("layout", "split", "foreground", "crop", "limit")}
    chosen["training"] = training_images and relative(expanded(training_images), folder)
    chosen["training_split"] = training_split
    photos = authoring.Photos.at(images, folder, labels=split_names(labels), **chosen)
    described = authoring.describe_listing(photos.listing, limit=photos.spec.limit)
    out.print(f"Images: {described} ({photos.spec.layout} layout)")
    for reason in photos.listing.left_out[:SHOWN_LEFT_OUT]:
        err.print(f"Left out: {reason}")
    trained = photos.listing.splits.training
    if training_place(photos.spec):
        sample = len(list_training(photos.spec, folder))
        out.print(f"Training photos: a sample of {sample:,}, which no accuracy counts")
    elif trained and photos.spec.split not in (trained, None, ALL):
        out.print(
            f"  If the students were trained on all of {trained}, Diagnosis can use that: "
            + flag("training-split", trained)
        )

    found = _examined(parts, flags, relations, photos)
    runs = {name: one.inspection.series for name, one in found.items()}
    flags["epochs"].keep_to(
        [name for name, run in runs.items() if authoring.numbers(run)], "no checkpoint has a number"
    )
    flags["layer"].keep_to(
        [name for name, one in found.items() if one.inspection.layers], "it has outputs alone"
    )
    entries = {}
    for name, one in found.items():
        try:
            at = parse_numbers(flags["epochs"].values.get(name), int, "--epochs") or ()
            layers = split_names(flags["layer"].values.get(name))
            entries[name] = one.entry(relations[name], folder, layers, at)
        except KdvizError as error:
            raise KdvizError(f"{name}: {error}") from None
        out.print(f"{name}: {one.inspection.model}, {authoring.describe_series(runs[name])}")
        out.print(f"  Measured at {', '.join(entries[name].layers) or 'its outputs alone'}.")
        for line in (*one.inspection.input_words, *one.trial.lines, *one.inspection.notes):
            out.print(f"  {line}")
        for warning in one.trial.warnings:
            err.print(f"Warning: {name}: {warning}")

    title = folder.resolve().name
    write_manifest(
        folder, authoring.make_study(Manifest(), photos, entries, runs, title=title, grain=grain)
    )
    if foreground == "auto":
        _find_foregrounds(folder)
    for problem in missing_prerequisites(Study(folder)):
        err.print(f"Warning: {problem}")
    runs_code = "factory" in (
        photos.spec.layout,
        *(o.inspection.model.kind for o in found.values()),
    )
    out.print(f"Wrote {folder / MANIFEST}. Next:")
    for command in ("measure", "app"):
        out.print(f"  kdviz {command} {shlex.quote(str(folder))}{' --allow-code' * runs_code}")


class Flag:
    """A flag's `values` by network. `VALUE` holds for all, and `NAME=VALUE` for one."""

    def __init__(self, key: str, entries: list[str], names: Collection[str]) -> None:
        self.flag = f"--{key.replace('_', '-')}"
        self.given: dict[str | None, str] = {}
        for entry in entries:
            name, equals, value = entry.partition("=")
            is_named = name in names or not (key == "options" or re.search(r"[/\\,]", name))
            whose, value = (name, value) if equals and is_named else (None, entry)
            if whose is not None and whose not in names:
                raise KdvizError(
                    f"{entry!r} names no network of this study. {suggest(name, names)}"
                )
            if (first := self.given.setdefault(whose, value)) != value:
                raise KdvizError(
                    f"{self.flag} is given twice, as {first!r} and {value!r}. Keep one."
                )
        self.values = {
            name: self.given.get(name, self.given.get(None, ""))
            for name in names
            if self.given.keys() & {name, None}
        }

    def keep_to(self, users: Collection[str], reason: str) -> None:
        """`users` are the networks that it can apply to. It is an error to give it for others."""
        for whose, value in self.given.items():
            if not (whose in users if whose else any(name not in self.given for name in users)):
                because = reason if whose or not users else "each network has its own"
                entry = f"{whose}={value}" if whose else value
                raise KdvizError(
                    f"{self.flag} {entry} has no effect, because {because}. Remove it."
                )
        self.values = {name: value for name, value in self.values.items() if name in users}


def _examined(
    parts: Mapping[str, tuple[str | None, list[Path]]],
    flags: Mapping[str, Flag],
    relations: Mapping[str, "Relations"],
    photos: "Photos",
    giving_way: Collection[str] = ("preset", "classes"),
) -> dict[str, "Candidate"]:
    """Examine every network, and then ask all of their questions at once.

    A preset or classes for all give way to a network's own, unless no network would be left.
    """
    from kdviz.study.authoring import examine

    found: dict[str, Candidate] = {}
    questions: dict[str, tuple[QuestionError, list[str]]] = {}
    shared = [key for key in giving_way if None in flags[key].given and len(parts) > 1]
    teachers = [name for name in parts if relations[name].role == "teacher"]
    for name in dict.fromkeys([*teachers, *parts]):
        model, places = parts[name]
        typed = {field.name: flags[field.name].values.get(name) for field in fields(Settings)}
        settings = Settings(**typed | {"model": model or typed["model"]})
        own = [key for key in shared if name not in flags[key].given]
        try:
            taught = [found[teacher] for teacher in teachers if teacher in found]
            found[name] = examine(settings, places, relations[name].role, photos, own, taught)
        except QuestionError as error:
            questions.setdefault(str(error), (error, []))[1].append(name)
        except KdvizError as error:
            raise KdvizError(f"{name}: {error}") from None
    if questions:
        asked = (
            f"{listed(names)}: {error.worded(partial(_as_flags, names, len(names) == len(parts)))}"
            for error, names in questions.values()
        )
        raise KdvizError("\n".join(asked))
    taken = [key for key in shared if any(key not in one.declined for one in found.values())]
    found = {name: found[name] for name in parts}
    return found if taken == shared else _examined(parts, flags, relations, photos, taken)


def _as_flags(names: list[str], is_for_all: bool, setting: str, value: str) -> str:
    if setting == "checkpoints":
        flags = [flag(n, value) if n in ROLES else flag("network", f"{n}={value}") for n in names]
    else:
        flags = (
            [flag(setting, value)] if is_for_all else [flag(setting, f"{n}={value}") for n in names]
        )
    return " ".join(flags)


def _find_foregrounds(folder: Path) -> None:
    """What fails here is tried again by `kdviz measure`."""
    from kdviz.measure.planning import pending_foregrounds
    from kdviz.measure.runner import ModelRunner
    from kdviz.study.study import Study

    study, runner = Study(folder), ModelRunner()
    tasks = pending_foregrounds(study, scope := study.scope())
    with progress_bars() as bar:
        for done, task in enumerate(tasks):
            progress = span(lambda at: bar("Foregrounds", at, len(tasks)), done, done + 1)
            study.results.put(results := runner.run(task, progress))
            for problem in results.problems:
                err.print(f"Warning: {problem}")
            if results.failed:
                break
    found = study.foregrounds.having("model-labelled", scope.photos.listed)
    out.print(f"Model-labelled foregrounds: {len(found)}")


def _sources(by_role: dict[str, Each], further: list[str]) -> dict[str, str]:
    sources = {role: given[0] for role, given in by_role.items() if given and given[0]}
    for role, given in by_role.items():
        if given and len(set(given)) > 1:
            raise KdvizError(
                f"--{role} is given twice. Keep one, or name a second {role} with "
                + flag("network", f"{role}-2={given[-1]}")
            )
    for entry in further:
        name, _, source = entry.partition("=")
        if not (name and source) or name in sources:
            raise KdvizError(f"--network takes NAME=SOURCE with a new name, not {entry!r}.")
        sources[name] = source
    if not sources:
        raise KdvizError("Name at least one of --teacher, --student, --baseline and --network.")
    return sources


def _relations(flags: Mapping[str, Flag], names: Collection[str]) -> dict[str, "Relations"]:
    from kdviz.study.authoring import role_for
    from kdviz.study.manifest import Relations

    roles = {name: flags["role"].values.get(name, role_for(name)) for name in names}
    for key in ("teacher_of", "baseline_of"):
        students = [name for name in names if roles[name] == "student"]
        flags[key].keep_to(students, "only a student has partners (see --role)")
    return {
        name: Relations.checked(
            {key.removesuffix("_of"): flags[key].values.get(name) for key in RELATIONS}
            | {"role": roles[name]},
            f"the settings of {name}",
        )
        for name in names
    }
