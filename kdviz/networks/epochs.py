"""Which files are a run's checkpoints, and after how many epochs each was saved, by name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from kdviz.errors import KdvizError, some
from kdviz.networks.unsupported import refuse_programs

Unit = Literal["epoch", "step"]

DEEPEST = 4  # folders below the one given, as in lightning_logs/version_0/checkpoints
WEIGHTS = re.compile(
    r".*\.(pt|pth|tar|ckpt|safetensors|bin)|(epoch|student)_(\d+|best)|best|latest", re.IGNORECASE
)
NOT_WEIGHTS = re.compile(r"\.|optim|scheduler|scaler|rng_state|training_args|recovery-|tmp\.")
BEST, LAST = re.compile("best"), re.compile(r"last|latest|final|^checkpoint\.")
SHARD = re.compile(r"-(\d{5})-of-(\d{5})(?=\.\w+$)")
STEP_FOLDER = re.compile(r"checkpoint-(\d+)")

# A pattern whose groups are the run's prefix and the number, the unit, and what to add to count
# finished epochs. The first that matches holds.
NUMBERINGS: tuple[tuple[str, Unit, int], ...] = (
    (r"(.*epoch=)(\d+).*\.ckpt$", "epoch", 1),  # Lightning
    (r"(checkpoint-)(\d+)\.pth\.tar$", "epoch", 1),  # timm
    (r"(model_)(\d+)\.pth$", "epoch", 1),  # torchvision's references
    (r"(.*epoch[-_= ]?|(?:.*[-_ ])?ep?[-_ ]?)(\d+)", "epoch", 0),
    (r"(.*(?:step|iter)[-_= ]?)(\d+)", "step", 0),
    (r"(|[^.]*[-_ ]|model|net|ckpt|checkpoint|weights|student|baseline)(\d+)(?:\.|$)", "epoch", 0),
)


@dataclass(frozen=True)
class Series:
    """A run's files in order. The number of a lone file whose name has none is None."""

    files: dict[int | None, Path]
    unit: Unit = "epoch"


def find_series(place: Path, gone: Iterable[Path] = ()) -> Series:
    """`place` is a file, a folder, or a pattern such as `run/student_*.pt`.

    `gone` lists files that once existed. They keep their places in the series.
    """
    gone, place = list(gone), shards(place)[0]
    if place.is_file() or place in gone:
        numbering = _numbering(place)
        return Series({numbering[2]: place}, numbering[1]) if numbering else Series({None: place})
    if "*" in place.name:
        beside = {*place.parent.glob("*"), *(path for path in gone if path.parent == place.parent)}
        files = [path for path in beside if fnmatchcase(path.name, place.name)]
    else:
        files = _nearest_run(place, gone)
    files = [path for path in files if shards(path)[0] == path]
    if not files:
        for other in sorted(place.glob("*.*")):
            refuse_programs(other)
        fault = f"{place} holds no checkpoint" if place.exists() else f"There is nothing at {place}"
        raise KdvizError(f"{fault}. Name a checkpoint file, or a folder with one for each epoch.")
    return _ordered(sorted(files, key=_recency), place)


def shards(path: Path) -> list[Path]:
    """The files of the checkpoint that this one is part of. Most checkpoints are one file."""
    if not ((shard := SHARD.search(path.name)) and int(shard[2])):
        return [path]
    names = (SHARD.sub(f"-{n:05}-of-{shard[2]}", path.name) for n in range(1, int(shard[2]) + 1))
    return [path.with_name(name) for name in names]


def joined(parts: Sequence[Series]) -> Series:
    """One run, of checkpoints that lie in several places."""
    if len(parts) == 1:
        return parts[0]
    files: dict[int | None, Path] = {}
    for part in parts:
        for number, path in part.files.items():
            if number is None or part.unit != parts[0].unit:
                raise KdvizError(
                    f"{path.name} has no {parts[0].unit} in its name, so it cannot be one run with "
                    "the other checkpoints. Remove it, or make it a network of its own."
                )
            if files.setdefault(number, path) != path:
                raise KdvizError(
                    f"There are two checkpoints of {part.unit} {number}: {files[number].name} and "
                    f"{path.name}. Remove one, or make it a network of its own."
                )
    return Series(dict(sorted(files.items(), key=lambda file: file[0] or 0)), parts[0].unit)


def _nearest_run(folder: Path, gone: list[Path]) -> list[Path]:
    paths = {path for path in gone if path.is_relative_to(folder)}
    for depth in range(DEEPEST + 1):
        for pattern in ("*/" * depth + "*", "*/" * depth + "checkpoint-*/*"):
            paths.update(path for path in folder.glob(pattern) if path.is_file())
        runs = defaultdict(list)
        for path in paths:
            if WEIGHTS.fullmatch(path.name) and not NOT_WEIGHTS.match(path.name):
                stepped = STEP_FOLDER.fullmatch(path.parent.name) and path.parent != folder
                run = path.parent.parent if stepped else path.parent
                if len(run.parts) - len(folder.parts) == depth:
                    runs[run].append(path)
        if len(runs) > 1:
            names = sorted(run.relative_to(folder).as_posix() for run in runs)
            raise KdvizError(f"{folder} holds several runs: {some(names)}. Name one's folder.")
        if runs:
            return runs.popitem()[1]
    return []


def _ordered(files: list[Path], place: Path) -> Series:
    runs: dict[tuple[str, Unit], dict[int, Path]] = defaultdict(dict)
    for path in files:
        if numbering := _numbering(path):
            runs[numbering[:2]][numbering[2]] = path
    if ("epoch_", "epoch") in runs and not files[0].suffix:
        runs.pop(("student_", "epoch"), None)  # mdistiller's copies of what `epoch_N` holds too
    if len(runs) > 1:
        patterns = [f"{place / prefix}*" for prefix, _ in runs]
        raise KdvizError(
            f"{place} holds several series of checkpoints. Name one: {some(patterns)}."
        )
    if runs:
        (_, unit), numbered = runs.popitem()
        return Series(dict(sorted(numbered.items())), unit)
    for word in (LAST, BEST):
        chosen = [path for path in files if word.search(path.name.lower())]
        if chosen and len({word.split(path.name.lower())[0] for path in chosen}) == 1:
            return Series({None: chosen[-1]})
    if len(files) > 1:
        names = some(path.name for path in files)
        raise KdvizError(
            f"{place} holds checkpoints with no epoch in their names: {names}. Name one."
        )
    return Series({None: files[0]})


def _numbering(path: Path) -> tuple[str, Unit, int] | None:
    if folder := STEP_FOLDER.fullmatch(path.parent.name):  # Hugging Face's Trainer
        return "checkpoint-", "step", int(folder[1])
    if not (BEST.search(path.name.lower()) or LAST.search(path.name.lower())):
        for pattern, unit, offset in NUMBERINGS:
            if match := re.match(pattern, SHARD.sub("", path.name), re.IGNORECASE):
                return match[1], unit, int(match[2]) + offset
    return None


def _recency(path: Path) -> tuple[int, list[int], str]:
    """Of two files for one epoch the later wins: Lightning's higher `-v`, then the later step."""
    version = re.search(r"-v(\d+)\.", path.name)
    return int(version[1]) if version else 0, [*map(int, re.findall(r"\d+", path.name))], path.name
