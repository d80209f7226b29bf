"""This module tells by their names which files are a run's checkpoints, and of which epochs."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from kdviz.errors import ChoiceError, KdvizError, some
from kdviz.networks.onnx_files import is_onnx
from kdviz.networks.shards import SHARD, shards
from kdviz.networks.unsupported import refuse_programs

Unit = Literal["epoch", "step"]

DEEPEST = 4  # folders below the one given, as in lightning_logs/version_0/checkpoints
REMEMBERED = 2**14  # paths whose names have been read, since every page finds its study's runs anew
SPARE = 5  # the precedence of a file that counts only where a folder has no other
WEIGHTS = re.compile(
    r".*\.(pt|pth|tar|ckpt|safetensors|bin)|(epoch|student)_(\d+|best)|best|latest", re.IGNORECASE
)
NOT_WEIGHTS = re.compile(
    r"\.|optim(?!i[sz]ed|al|um)|scheduler|scaler|(dl_state_dict|sampler)[._]|rng_state"
    r"|training_args|recovery-|tmp\.|.*zero_pp_rank_"
)
# This marks a file or folder that stands for a whole run. "elastic" does not.
SUMMARY = re.compile(r"(?:(?<![a-z])|model|net)(best|last|latest|final)|^checkpoint\.", re.I)
PLAIN_STEMS = ("model", "pytorch_model", "net", "weights", "student")
BEST, LAST = re.compile("best"), re.compile(r"last|latest|final|^checkpoint\.")
TRAINERS_FOLDER = re.compile(r"checkpoint-\d+")  # Hugging Face's
FURTHER_MODEL = re.compile(r"(pytorch_)?model_\d+\.(safetensors|bin)")  # accelerate's
REPEATS = re.compile(r"(.*[-_ ])?(seed|fold|run|trial|version|rank)[-_ ]", re.IGNORECASE)

# Each has a pattern whose groups are the run's prefix and the number, the unit, and what to add to
# count finished epochs. The first that matches holds.
Numberings = tuple[tuple[str, Unit, int], ...]
LIGHTNING: Numberings = ((r"(.*epoch=)(\d+).*\.ckpt$", "epoch", 1),)
OF_FILES: Numberings = (
    *LIGHTNING,
    (r"(checkpoint-)(\d+)\.pth\.tar$", "epoch", 1),  # timm
    (r"(model_)(\d+)\.pth$", "epoch", 1),  # torchvision's references
    (r"(.*epoch[-_= ]?|(?:.*[-_ ])?ep?[-_ ]?)(\d+)", "epoch", 0),
    (r"(.*(?:step|iter)[-_= ]?)(\d+)", "step", 0),
    (r"(|[^.]*[-_ ]|model|net|ckpt|checkpoint|weights|student|baseline)(\d+)(?:\.|$)", "epoch", 0),
)
OF_FOLDERS: Numberings = (
    *LIGHTNING,
    (r"((?:(?:model|student|checkpoint|ckpt)[-_])?ep(?:och)?[-_=]?)(\d+)$", "epoch", 0),
    (r"((?:global_|checkpoint[-_])?(?:checkpoint|ckpt|step|iter)[-_=]?)(\d+)$", "step", 0),
)


class Numbering(NamedTuple):
    prefix: str
    unit: Unit
    number: int


@dataclass(frozen=True)
class Series:
    """A series is a run's files in order. The number of a lone file whose name has none is None."""

    files: dict[int | None, Path]
    unit: Unit = "epoch"

    @property
    def last(self) -> Path:
        return [*self.files.values()][-1]


def find_series(place: Path, gone: Iterable[Path] = ()) -> Series:
    """Find the run in a file, a folder, or a pattern such as `run/student_*.pt`.

    `gone` lists files that once existed. They keep their places in the series. Where a folder has
    several `readings`, this is the one that a stored study means by it.
    """
    files = _files(place, list(gone))
    first = min(map(_precedence, files))
    likeliest = [path for path in files if _precedence(path) == first]
    if len(runs := _runs(likeliest)) == 1:
        return _series(runs[0])
    for word in () if runs else (LAST, BEST):
        chosen = [path for path in files if word.search(path.name.lower()) and not _folder(path)]
        if chosen and len({word.split(path.name.lower())[0] for path in chosen}) == 1:
            return _series(chosen[-1:])
    if len(likeliest) == 1:
        return _series(likeliest)
    held = "several series of checkpoints" if runs else "checkpoints with no epoch in their names"
    raise ChoiceError(f"{place} holds {held}.", "checkpoints", map(str, readings(place)))


def readings(place: Path) -> dict[Path, Series]:
    """List all that a user could mean by a place, each under a path that means nothing else."""
    files = _files(place, [])
    runs = [twin for run in _runs(files) for twin in _twins(run)]
    found = {_pattern(run, runs): _series(run) for run in runs}
    if runs and "*" in str(place):
        return found
    prefixes = {path: numbering.prefix for path in files if (numbering := _numbering(path))}
    stems = {
        *PLAIN_STEMS,
        *(re.split(r"[-_ ]*(?:ep|step|iter|$)", p)[0] for p in prefixes.values()),
    }
    first = min(map(_precedence, files))
    for path in files:
        if path in prefixes:
            is_meant = bool(REPEATS.fullmatch(prefixes[path]))
        else:
            is_meant = not runs or _precedence(path) == first
            is_meant |= SHARD.sub("", path.name).partition(".")[0] in stems
            is_meant |= bool(SUMMARY.search(path.name))
        if is_meant:
            found[path] = _series([path])
    for saved in sorted(place.glob("*/*")):
        if SUMMARY.match(saved.parent.name) and _is_weights(saved) and shards(saved)[0] == saved:
            found[saved] = _series([saved])
    return found


def root_of(place: Path) -> Path:
    """Give the folder in which a pattern looks. Any other place is its own root."""
    return next(path for path in (place, *place.parents) if "*" not in str(path))


def joined(parts: Sequence[Series]) -> Series:
    """Make one run of checkpoints that lie in several places."""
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


def _files(place: Path, gone: list[Path]) -> list[Path]:
    """List the checkpoints at a place, with the later of two for one epoch last."""
    if (place := shards(place)[0]).is_file() or place in gone:
        files = [place]
    elif "*" in str(place):
        files = _one_run(root_of(place), _matching(place, gone))
    else:
        files = _nearest_run(place, gone)
    if files := [path for path in files if shards(path)[0] == path and not _is_fragment(path)]:
        return sorted(files, key=_recency)
    _refuse_sharded_state(place)
    if len(exported := sorted(filter(is_onnx, place.glob("*.*")))) > 1:
        raise ChoiceError(f"{place} holds several ONNX files.", "checkpoints", map(str, exported))
    if exported:
        return exported
    for other in sorted(place.glob("*.*")):
        refuse_programs(other)
    fault = f"{place} holds no checkpoint" if place.exists() else f"There is nothing at {place}"
    raise KdvizError(f"{fault}. Name a checkpoint file, or a folder with one for each epoch.")


def _matching(pattern: Path, gone: list[Path]) -> list[Path]:
    """List the files that match, or else the checkpoints in the folders that match."""
    root = root_of(pattern)
    words = [re.sub(r"\*+", "*", word) for word in pattern.relative_to(root).parts]
    for below in ([], ["*"], ["*", "*"]):
        wanted = [*words, *below]
        paths = {path for path in root.glob("/".join(wanted)) if path.is_file()}
        for path in (path for path in gone if path.is_relative_to(root)):
            names = path.relative_to(root).parts
            if len(names) == len(wanted) and all(map(fnmatchcase, names, wanted)):
                paths.add(path)
        if found := [*filter(_is_weights, paths)] or ([] if below else [*paths]):
            return found
    return []


def _nearest_run(folder: Path, gone: list[Path]) -> list[Path]:
    paths = {path for path in gone if path.is_relative_to(folder) and _is_weights(path)}
    limit = len(folder.parts)
    for depth in range(DEEPEST + 1):
        for child in folder.glob("*/" * depth + "*"):
            below = [*child.glob("*"), *child.glob("*/mp_rank_*")] if _is_one_save(child) else []
            paths.update(path for path in (child, *below) if _is_weights(path) and path.is_file())
        near = [p for p, run in _run_folders(paths).items() if len(run.parts) <= limit + depth]
        if run := [path for path in near if _precedence(path) < SPARE]:
            return [*{*_one_run(folder, run), *near}]
    return _one_run(folder, [*paths])


def _one_run(folder: Path, files: list[Path]) -> list[Path]:
    if len(runs := sorted(set(_run_folders(files).values()))) > 1:
        names = some(run.relative_to(folder).as_posix() for run in runs)
        raise ChoiceError(f"{folder} holds several runs: {names}.", "checkpoints", map(str, runs))
    return files


def _is_weights(path: Path) -> bool:
    if path.name == "latest" and any(path.parent.glob("*/*_states.pt")):
        return False  # DeepSpeed's note of its newest folder
    return bool(WEIGHTS.fullmatch(path.name)) and not NOT_WEIGHTS.match(path.name)


def _is_fragment(path: Path) -> bool:
    return path.suffix == ".distcp" or path.name == ".metadata" or "zero_pp_rank_" in path.name


def _refuse_sharded_state(place: Path) -> None:
    """Name the library's converter for a state that is split between a trainer's processes."""
    root = place.parent if place.is_file() else root_of(place)
    below = [
        p for depth in range(DEEPEST) for p in root.glob("*/" * depth + "*") if _is_fragment(p)
    ]
    if not (below := [path for path in below if not path.parent.name.startswith("optim")]):
        return
    last = max(below, key=lambda path: [*map(int, re.findall(r"\d+", str(path.parent)))])
    folder, save = last.parent, _folder(last) or last.parent
    if "zero_pp_rank_" in last.name:
        owner, script = "DeepSpeed's ZeRO", folder.parent / "zero_to_fp32.py"
        words = [script, folder.parent, f"{save}-whole", "--tag", folder.name]
    else:
        owner = "torch.distributed.checkpoint (FSDP)"
        words = ["-m", "torch.distributed.checkpoint.format_utils", "dcp_to_torch"]
        words += [folder, f"{save}.pt"]
    raise KdvizError(
        f"{folder} holds a state that {owner} split between its processes. Join each such folder "
        "with the library's converter, which can run code from the files, and name the result: "
        f"python {shlex.join(map(str, words))}"
    )


def _is_one_save(folder: Path) -> bool:
    return _number(folder.name, OF_FOLDERS) is not None


@lru_cache(REMEMBERED)
def _folder(path: Path) -> Path | None:
    """Find the folder that stands for this checkpoint, where a run has one for each save."""
    is_nested = path.parent.name.startswith(("pytorch_model", "checkpoint")) and (
        _is_fragment(path) or path.name.startswith("mp_rank_")
    )
    folder = path.parent.parent if is_nested and not _is_one_save(path.parent) else path.parent
    has_number = _number(SHARD.sub("", path.name), OF_FILES) and not (
        TRAINERS_FOLDER.fullmatch(folder.name) or FURTHER_MODEL.fullmatch(path.name)
    )
    return folder if _is_one_save(folder) and (_is_fragment(path) or not has_number) else None


def _run_folders(files: Collection[Path]) -> dict[Path, Path]:
    """Give each file's run. A folder with numbered files is a run, whatever its own name."""
    runs = {path.parent for path in files if not _folder(path)}
    return {p: p.parent if p.parent in runs else (_folder(p) or p).parent for p in files}


@lru_cache(REMEMBERED)
def _numbering(path: Path) -> Numbering | None:
    if folder := _folder(path):
        return _number(folder.name, OF_FOLDERS)
    known = OF_FILES[:-1] if SUMMARY.search(path.name) else OF_FILES  # best_85.pt gives a score
    return _number(SHARD.sub("", path.name), known)


def _number(name: str, numberings: Numberings) -> Numbering | None:
    for pattern, unit, offset in numberings:
        if match := re.match(pattern, name, re.IGNORECASE):
            return Numbering(match[1], unit, int(match[2]) + offset)
    return None


def _precedence(path: Path) -> int:
    """Rank a folder's files, lowest first. A change would give stored studies other weights."""
    if folder := _folder(path):
        return 0 if TRAINERS_FOLDER.fullmatch(folder.name) else 4
    is_copy = path.name == "pytorch_model.bin" and path.with_name("model.safetensors").exists()
    if is_copy or path.name.startswith("optim"):
        return SPARE
    name = path.name.lower()
    return 1 if LAST.search(name) else 2 if BEST.search(name) else 0 if _numbering(path) else 3


def _runs(files: list[Path]) -> list[list[Path]]:
    """Group the numbered files by the prefix of their numbers."""
    runs = defaultdict(list)
    for path in files:
        if numbering := _numbering(path):
            runs[numbering.prefix, numbering.unit, not _folder(path)].append(path)
    if ("epoch_", "epoch", True) in runs and not files[0].suffix:
        runs.pop(("student_", "epoch", True), None)  # mdistiller's copies of part of `epoch_N`
    return list(runs.values())


def _twins(run: list[Path]) -> list[list[Path]]:
    """Split a run that has two files for one epoch, as `model` and `model_1`, by their names."""
    twins = defaultdict(list)
    for path in run:
        name = path.name if _folder(path) else re.sub(r"-v\d+(?=\.)|\d+", "", path.name)
        twins[name].append(path)
    saves = sum(len(_series(twin).files) for twin in twins.values())
    return [run] if saves == len(_series(run).files) else list(twins.values())


def _pattern(run: list[Path], runs: list[list[Path]]) -> Path:
    """Spell a path that matches this run and none of the others."""
    path, numbering = run[-1], _numbering(run[-1])
    if len(run) == 1 or numbering is None:
        return path
    prefix = numbering.prefix
    if folder := _folder(path):
        return folder.with_name(f"{prefix}*") / path.relative_to(folder)
    ending = re.sub(r"\d+", "*[0-9]", path.name.removeprefix(prefix))
    others = [file.name for other in runs if other is not run for file in other]
    patterns = (prefix + rest for rest in ("*", "[0-9]*", ending))
    alone = (one for one in patterns if not any(fnmatchcase(name, one) for name in others))
    return path.with_name(next(alone, prefix + ending))


def _series(files: list[Path]) -> Series:
    numbered = {numbering: path for path in files if (numbering := _numbering(path))}
    if not numbered:
        return Series({None: files[-1]})
    return Series({n.number: numbered[n] for n in sorted(numbered)}, min(numbered).unit)


def _recency(path: Path) -> tuple[int, list[int], str]:
    """Order two files of one epoch: Lightning's higher `-v` is the later, then the later step."""
    version = re.search(r"-v(\d+)\.", path.name)
    return int(version[1]) if version else 0, [*map(int, re.findall(r"\d+", path.name))], path.name
