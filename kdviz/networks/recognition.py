"""This module settles which weights and which architecture a user means, or asks.

It runs when a network is added to a study. What it settles is stored, and is not asked again.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import torch

from kdviz.errors import ChoiceError, KdvizError, some
from kdviz.networks import epochs
from kdviz.networks.architectures import build
from kdviz.networks.checkpoints import CheckpointFile, State, read_checkpoint
from kdviz.networks.epochs import Series
from kdviz.networks.matching import (
    AVERAGED,
    FACTORY,
    choose_part,
    essential,
    modules_of,
    options_question,
    readings,
    without,
)
from kdviz.networks.names import ONNX, WITH_AUXILIARY_HEADS, ModelName, by_signature, twins
from kdviz.networks.onnx_files import is_onnx
from kdviz.networks.surgery import unaltered, with_classifier
from kdviz.networks.unsupported import refuse_adapters

NAMING_KEYS = ("arch", "architecture", "model", "model_name")
SIZE_BOUND = ("pos_embed", "pos_embedding")
# Trainers call the networks so in a file that holds both. They call the rest after them too.
ALIASES = {"teacher": "teacher", "student": "student|architecture"}
ACCESSORIES = re.compile(r"proj|adapt|connector|regress|embed|align|head|loss|fc|classifier")
FEWEST_TENSORS = 10  # a library's network has more
MOST_MODULES = 24  # at the top of one


@dataclass(frozen=True)
class Identified:
    """This is what a user's names come to. `file` is the last checkpoint of the `series`."""

    model: ModelName
    series: Series | None
    file: CheckpointFile | None
    part: str | None
    notes: list[str]


def identify(
    model: ModelName | None,
    checkpoints: Path | None,
    added: Sequence[Path] = (),
    role: str = "other",
    part: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Identified:
    """Find out the model and the part, where they are None. Whatever stays open is asked."""
    if checkpoints is None:
        if model is None:
            raise KdvizError("Name the network's checkpoints, or a pretrained model.")
        if model.kind == "hf" and model.path:
            _only_series(model.path)
        found = Identified(model, None, None, part, [])
    else:
        series = epochs.joined([_only_series(place) for place in (checkpoints, *added)])
        file = read_checkpoint(series.last)
        if is_onnx(file.path):
            model = ModelName(ONNX, "")
        elif model is None and _has_transformers_config(file.path.parent):
            model = ModelName("hf", "", file.path.parent)
        notes: list[str] = []
        if part is None and not (model and model.kind in ("hf", ONNX)):
            part, notes = _part_for(role, file)
        found = Identified(model or _architecture(file, part), series, file, part, notes)
    if part and (found.file is None or found.model.kind in ("hf", ONNX)):
        raise KdvizError(f"The part {part!r} has no effect on {found.model}. Remove it.")
    transforms = found.model.kind == "torchvision" and found.model.name in WITH_AUXILIARY_HEADS
    if transforms and found.file and "transform_input" not in (options or {}):
        raise options_question(
            f"{found.file.path} does not tell whether {found.model} transforms its input. It does "
            "if it was fine-tuned from torchvision's weights, and not if it was built with none.",
            options or {},
            [{"transform_input": True}, {"transform_input": False}],
        )
    return found


def _only_series(place: Path) -> Series:
    """Find the run at a place. Ask if other weights there could be meant, such as the best."""
    series = epochs.find_series(place)
    meant = {
        str(source): other
        for source, other in epochs.readings(place).items()
        if other.last in series.files.values()
        or len(other.files) > 1
        or is_onnx(other.last)
        or _differ(other.last, series.last)
    }
    if len(meant) > 1:
        saved = (
            " from_pretrained loads those at its top, which are the best checkpoint's if the "
            "Trainer had load_best_model_at_end."
        )
        raise ChoiceError(
            f"{place} holds different weights that could be meant."
            + saved * _has_transformers_config(place),
            "checkpoints",
            meant,
        )
    return series


def _differ(other: Path, taken: Path) -> bool:
    """Tell whether each file has weights that the other lacks, under whatever keys."""

    def digests(path: Path) -> set[bytes]:
        tensors = (t for t in essential(read_checkpoint(path).tensors).values() if t.ndim)
        return {hashlib.sha1(t.detach().float().numpy().tobytes()).digest() for t in tensors}

    ours = digests(taken)
    try:
        theirs = digests(other)
    except KdvizError:  # it is a pickled model or is cut short, which only the user can judge
        return True
    return not (ours <= theirs or theirs <= ours)


def _has_transformers_config(folder: Path) -> bool:
    return (config := folder / "config.json").is_file() and b'"model_type"' in config.read_bytes()


def _part_for(role: str, file: CheckpointFile) -> tuple[str | None, list[str]]:
    """Choose the part by the role. Of weights and their average, take what the trainer loads."""
    if "state_dict_ema" in modules_of(file.tensors):  # timm's
        within, trained = "state_dict_ema", "state_dict"
    elif "current_model_state" in modules_of(file.tensors):  # Lightning's WeightAveraging
        within, trained = "state_dict", "current_model_state"
    elif "ema_state_dict.steps" in file.tensors:  # mmengine's EMAHook swaps the two
        within, trained = "state_dict", "ema_state_dict"
    else:
        part = _named_after(role, list(file.parts()))
        _require_no_average(file, part)
        return part, []
    named = _named_after(role, [name.removeprefix(f"{within}.") for name in file.parts(within)])
    average, trained = (".".join(filter(None, [top, named])) for top in (within, trained))
    note = "These are the averaged weights, which the trainer's own loader takes."
    return average, [f"{note} The trained ones are the part {trained!r}."]


def _named_after(role: str, parts: list[str]) -> str | None:
    """Find the part that is named after the role, or for a student the one beside a teacher."""
    parts = [name for name in parts if not (AVERAGED.search(name) or ACCESSORIES.search(name))]
    for depth in range(3):
        names = [name for name in parts if name.count(".") == depth]
        named = {who: [n for n in names if re.search(words, n)] for who, words in ALIASES.items()}
        if len(named.get(role, ())) == 1:
            return named[role][0]
        if named["teacher"] and role in ("student", "baseline"):
            others = named["student"] or [n for n in names if n.split(".")[-1] in ("model", "net")]
            return others[0] if len(others) == 1 else None
    return None


def _require_no_average(file: CheckpointFile, part: str | None) -> None:
    """Ask which is meant, where a part with several layers has a moving average of itself."""
    averages = [
        (name, state)
        for name, state in readings(file, None)
        if AVERAGED.search(name) and ("teacher" in name) == ("teacher" in (part or ""))
        if sum(tensor.ndim > 1 for tensor in state.values()) > 1
    ]
    pairs = [
        (len(state), name.count("."), name != "state_dict", name, average)
        for name, state in (readings(file, part) if averages else ())
        if not AVERAGED.search(name) and (part or "teacher" not in name)
        for average, other in averages
        if state.keys() == other.keys() and signature(state) == signature(other)
    ]
    if pairs:  # the largest network, under its innermost name
        *_, name, _ = max(pairs)
        choices = dict.fromkeys([name, *(pair[-1] for pair in pairs if pair[-2] == name)])
        question = f"{file.path} holds trained weights, and their moving average."
        raise ChoiceError(question, "part", choices)


def signature(state: State) -> str:
    """Digest the keys and shapes, leaving out the class count and a ViT's input size."""
    shapes = [(k, () if k.endswith(SIZE_BOUND) else tuple(t.shape[1:])) for k, t in state.items()]
    return hashlib.sha256(repr(sorted(shapes)).encode()).hexdigest()[:12]


def _architecture(file: CheckpointFile, part: str | None) -> ModelName:
    """Take the architecture that the file names, or else the one that has its shapes."""
    said = [value for key in NAMING_KEYS if isinstance(value := file.settings.get(key), str)]
    if own := next((name for name in said if name.startswith("kdviz:")), None):
        return ModelName.parse(own)
    if "pretrained_cfg" in file.settings and said:
        return ModelName("timm", said[0])
    if not (fitting := _fitting(file, part, lambda state: [state])):
        import timm

        if named := next(filter(timm.is_model, said), None):  # newer than the index, or altered
            return ModelName("timm", named)
    for originals in (unaltered, _without_additions, with_classifier):
        fitting = fitting or _fitting(file, part, originals)
    if not fitting:
        refuse_adapters(file.path, file.tensors)
        states = (state for _, state in readings(file, part) if len(modules_of(state)) > 1)
        modules = modules_of(next(states, file.tensors))
        raise KdvizError(
            f"The shapes in {file.path} fit no network of torchvision or timm. It holds "
            f"{some(modules, MOST_MODULES)}. For a class of your own or a pruned one, {FACTORY}."
        )
    models = fitting[part := choose_part(file, list(fitting))]
    libraries = ("timm", "torchvision") if "arch" in file.settings else ("torchvision", "timm")
    for name in (f"{library}:{name}" for name in said for library in libraries):
        if name.partition(".")[0] in models:
            return ModelName.parse(name)
    models = _with_the_files_modules(file, part, models) or models
    if len({twins().get(name, name) for name in models}) > 1:
        question = f"The shapes in {file.path} fit architectures that compute differently."
        raise ChoiceError(question, "model", models)
    return ModelName.parse(models[0])


def _fitting(
    file: CheckpointFile, part: str | None, originals: Callable[[State], Iterable[State]]
) -> dict[str, list[str]]:
    """List for each part the architectures that have the shapes of one of its `originals`."""
    fitting: dict[str, list[str]] = {}
    for name, state in readings(file, part):
        if len(state) >= FEWEST_TENSORS and name not in fitting:
            fits = (by_signature().get(signature(one)) for one in originals(state))
            if models := next(filter(None, fits), None):
                fitting[name] = models
    return fitting


def _without_additions(state: State) -> Iterator[State]:
    """Leave out what training may have added, such as a projector: a module or two, or the last."""
    modules = list(modules_of(state))
    if len(modules) <= MOST_MODULES:
        lasts = (modules[-count:] for count in range(3, len(modules) // 2 + 1))
        for added in (*combinations(modules, 1), *combinations(modules, 2), *lasts):
            if 2 * len(rest := without(state, added)) > len(state):
                yield from unaltered(rest)


def _with_the_files_modules(file: CheckpointFile, part: str, models: list[str]) -> list[str]:
    """Tell look-alikes apart by their modules with no weights, such as a ResNet's blur."""
    starts = ("", "state_dict.") if part == file.top else (f"{part}.", f"state_dict.{part}.")
    saved = {m.removeprefix(start) for m in file.modules for start in starts if m.startswith(start)}
    if len(models) == 1 or not saved:
        return []
    try:
        with torch.device("meta"):
            built = [build(ModelName.parse(name)) for name in models]
    except KdvizError:  # some constructors compute with real tensors
        return []
    modules = [{name for name, _ in one.named_modules(remove_duplicate=False)} for one in built]
    telling = set.union(*modules) - set.intersection(*modules)
    return [m for m, own in zip(models, modules, strict=True) if own & telling == saved & telling]
