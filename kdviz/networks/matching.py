"""This module finds one network's tensors among those of a checkpoint, and loads exactly those."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import nn

from kdviz.data.images import InputSize
from kdviz.errors import ChoiceError, KdvizError, listed, some
from kdviz.networks import surgery
from kdviz.networks.architectures import build, sized
from kdviz.networks.checkpoints import CheckpointFile, State
from kdviz.networks.names import WITH_AUXILIARY_HEADS, ModelName, plain_key
from kdviz.networks.unsupported import refuse_adapters

UNUSED = "unused"  # the option that names modules of the file which predictions do not need
FACTORY = "write a function that builds the network, and name FILE.py:FUNCTION as the model"
AVERAGED = re.compile(r"(^|[._])(ema|swa)([._]|$)")
CARRIED = re.compile(r"(teacher\w*|(\w+_)?(ema|swa)(_\w+)?)\.")
OBSERVERS = re.compile(r"(^|\.)(activation_post_process|weight_fake_quant)(_\d+)?\.")
PRUNING = ("weight_orig", "weight_mask", "bias_orig", "bias_mask")
COUNTERS = ("num_batches_tracked", "n_averaged")  # no part of the function, and often left out


def from_file(
    model: ModelName,
    file: CheckpointFile,
    part: str | None,
    size: InputSize | None,
    options: Mapping[str, Any],
    own: Mapping[str, Any],
    ask: bool,
) -> tuple[nn.Module, list[str]]:
    """Build the network with the file's weights, and name the weights that it does not use.

    `own` are those of the `options` that shape the network. With `ask`, what the shapes leave open
    raises a ChoiceError. Without it, a stored study gets the network that it always had.
    """
    is_library = model.kind in ("timm", "torchvision")
    answers = {key: value for key, value in own.items() if is_library and key in surgery.ANSWERS}
    unused = str(own[UNUSED]).split("+") if UNUSED in own else []
    arguments = {key: value for key, value in own.items() if key not in (*answers, UNUSED)}
    complaints = []
    for variant in _variants(model, size):
        network = build(model, **variant | arguments)
        wanted = essential(network.state_dict())
        parts = _fitting_parts(file, part, wanted, unused)
        whole = parts[name := choose_part(file, list(parts))]
        extra = [module for module in modules_of(whole) if module not in modules_of(wanted)]
        saved = without(whole, extra)
        if classes := _class_count(saved, wanted):
            network = build(model, classes, **variant | arguments)
        faults = _differences(whole, essential(network.state_dict()))
        questions = (
            surgery.adapt(network, saved, answers) if is_library and (faults or answers) else []
        )
        if _differences(saved, essential(network.state_dict())):
            complaints.append(faults)
            continue
        if extra:
            refuse_adapters(file.path, file.tensors)
            raise options_question(
                f"{file.path} holds weights that {model} lacks: {listed(extra)}. If predictions "
                f"pass through them, {FACTORY}. If only training did, say so.",
                options,
                [{UNUSED: "+".join([*unused, *extra])}],
            )
        if ask and questions and not file.is_from_timm:
            words = f"In {file.path}, {questions[0].words} For any other change, {FACTORY}."
            raise options_question(words, options, questions[0].answers)
        state = network.state_dict()
        loaded = {key: saved.get(plain_key(key), tensor) for key, tensor in state.items()}
        state.update(loaded)  # the dict's own metadata tells modules their versions
        network.load_state_dict(state)
        return network, _left_over(file, part, name, saved, unused) if ask else []
    raise mismatch(file, str(model), min(complaints, key=len))


def options_question(
    words: str, options: Mapping[str, Any], answers: Iterable[Mapping[str, Any]]
) -> ChoiceError:
    """Ask for further options. Each answer repeats the `options` that are given already."""

    def spelt(value: object) -> str:
        is_word = isinstance(value, str) and re.fullmatch(r"[\w+]*[a-zA-Z_][\w+]*", value)
        return str(value) if is_word else json.dumps(value)

    every = ({**options, **answer} for answer in answers)
    texts = (",".join(f"{key}={spelt(value)}" for key, value in one.items()) for one in every)
    return ChoiceError(words, "options", texts)


def _variants(model: ModelName, size: InputSize | None) -> Iterator[dict[str, Any]]:
    if options := sized(model, size):
        yield options
    if isinstance(size, int) and model.kind == "torchvision" and model.name.startswith("vit_"):
        yield {"image_size": size}
    yield {}
    if model.kind == "torchvision" and model.name in WITH_AUXILIARY_HEADS:
        yield {"aux_logits": False}


def _left_over(
    file: CheckpointFile, part: str | None, name: str, saved: State, unused: list[str]
) -> list[str]:
    """Name the file's other weights. Ask about layers that a forward pass may have run too."""
    parts = file.parts(part)
    if absent := [module for module in unused if module not in modules_of(parts[name])]:
        raise KdvizError(f"The option {UNUSED} names {listed(absent)}, which {file.path} lacks.")
    used = {
        *map(id, saved.values()),
        *(id(t) for k, t in parts[name].items() if k.endswith(PRUNING)),
    }
    tensors = essential(file.tensors)
    holders = {p for key, t in tensors.items() if id(t) in used for p in _prefixes(key)}
    others = {
        key: next((prefix for prefix in _prefixes(key) if prefix not in holders), key)
        for key, tensor in tensors.items()
        if id(tensor) not in used
    }
    chosen = {id(t) for state in parts.values() for t in state.values()}
    chosen -= {*map(id, parts[name].values())}
    layers = {
        other: None
        for key, other in others.items()
        if id(tensors[key]) in chosen and key.endswith("weight") and tensors[key].ndim > 1
        if "teacher" not in other and not AVERAGED.search(other)
    }
    if layers:
        raise ChoiceError(
            f"{file.path} holds layers beside the network {name!r}: {some(layers)}. If "
            f"predictions pass through them, {FACTORY}. If not, name that part.",
            "part",
            [name],
        )
    names = some(dict.fromkeys(others.values()))
    return [f"These weights in the file are not used: {names}."] if others else []


def _prefixes(key: str) -> list[str]:
    words = key.split(".")
    return [".".join(words[: depth + 1]) for depth in range(len(words))]


def essential(state: Mapping[str, object]) -> State:
    return {
        plain_key(key): tensor
        for key, tensor in state.items()
        if isinstance(tensor, torch.Tensor) and not key.endswith(COUNTERS) and key != "steps"
    }


def readings(file: CheckpointFile, part: str | None) -> Iterator[tuple[str, State]]:
    """Yield each part, without a teacher or an average that it carries along, and then with it.

    Where OpenMMLab split a network into backbone and head, it also comes joined again. A pruned
    network also comes with its masks multiplied in.
    """
    for name, tensors in file.parts(part).items():
        whole = essential(tensors)
        yield name, (state := {key: t for key, t in whole.items() if not CARRIED.match(key)})
        if len(state) < len(whole):  # a layer of its own may be called `ema`
            yield name, whole
        if any(key.endswith(PRUNING) for key in state):
            yield name, _unmasked(state)
        if {"backbone", "head"} <= modules_of(state).keys():
            yield name, {re.sub(r"^(backbone|head)\.", "", k): t for k, t in state.items()}


def modules_of(state: State) -> dict[str, None]:
    """List the first words of the keys, in their order."""
    return dict.fromkeys(key.partition(".")[0] for key in state)


def without(state: State, modules: Collection[str]) -> State:
    return {key: t for key, t in state.items() if key.partition(".")[0] not in modules}


def _unmasked(state: State) -> State:
    plain = {key: tensor for key, tensor in state.items() if not key.endswith(PRUNING)}
    for name in (key.removesuffix("_orig") for key in state if key.endswith("_orig")):
        if f"{name}_mask" in state:
            plain[name] = state[f"{name}_orig"] * state[f"{name}_mask"]
    return plain


def choose_part(file: CheckpointFile, parts: list[str]) -> str:
    """Take the only network of these. An average counts only where there is nothing else."""
    parts = [name for name in parts if not AVERAGED.search(name)] or parts
    if len(parts) > 1:
        raise ChoiceError(f"{file.path} holds {len(parts)} networks.", "part", parts)
    return parts[0]


def _fitting_parts(
    file: CheckpointFile, part: str | None, wanted: State, unused: Collection[str]
) -> dict[str, State]:
    """Find the parts that have a network's keys or, failing that, those that come closest.

    The `unused` modules of each part are left out.
    """
    candidates = [(name, without(state, unused)) for name, state in readings(file, part)]

    def fit(state: State) -> tuple[bool, int, int]:
        shared = state.keys() & wanted.keys()
        is_exact = state.keys() == wanted.keys()
        # Class counts aside, shapes tell two networks of one family apart.
        alike = sum(state[key].shape[1:] == wanted[key].shape[1:] for key in shared)
        return is_exact, len(shared), alike

    best = max(fits := [fit(state) for _, state in candidates])
    found = [pair for pair, its in zip(candidates, fits, strict=True) if its == best]
    parts: dict[str, State] = {}
    for name, state in found if 2 * best[1] > len(wanted) else found[:1]:
        parts.setdefault(name, state)
    return parts


def _class_count(saved: State, wanted: State) -> int | None:
    """Give the file's number of outputs, if that is all that sets it apart from the network."""
    differing = [
        (saved[k].shape, t.shape)
        for k, t in wanted.items()
        if k in saved and not OBSERVERS.search(k)
    ]
    differing = [(ours, theirs) for ours, theirs in differing if ours != theirs]
    counts = {ours[0] for ours, theirs in differing if ours and ours[1:] == theirs[1:]}
    return counts.pop() if len(counts) == 1 else None


def _differences(saved: State, wanted: State) -> list[str]:
    def shape(tensor: torch.Tensor) -> str:
        return " × ".join(map(str, tensor.shape)) or "a scalar"

    return [
        *(
            f"{key} is {shape(saved[key])} in the file and {shape(tensor)} in the network"
            for key, tensor in wanted.items()
            if key in saved and saved[key].shape != tensor.shape and not OBSERVERS.search(key)
        ),
        *(f"the file lacks {key} ({shape(t)})" for key, t in wanted.items() if key not in saved),
        *(f"the network lacks {key} ({shape(t)})" for key, t in saved.items() if key not in wanted),
    ]


def mismatch(file: CheckpointFile, model: str, faults: list[str]) -> KdvizError:
    refuse_adapters(file.path, file.tensors)
    more = f"; and {len(faults) - 3} more" if len(faults) > 3 else ""
    return KdvizError(
        f"{file.path} does not fit {model}: {'; '.join(faults[:3])}{more}. "
        "Name the architecture that it was trained with. If it was pruned or otherwise changed, "
        f"{FACTORY}."
    )
