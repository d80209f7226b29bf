"""Finding, among a checkpoint's tensors, exactly those of one network."""

import re
from collections.abc import Iterator, Mapping

import torch

from kdviz.errors import ChoiceError, KdvizError
from kdviz.networks.checkpoints import CheckpointFile, State
from kdviz.networks.names import plain_key
from kdviz.networks.unsupported import refuse_adapters

AVERAGED = re.compile(r"(^|[._])(ema|swa)([._]|$)")
CARRIED = re.compile(r"(teacher\w*|(\w+_)?(ema|swa)(_\w+)?)\.")
OBSERVERS = re.compile(r"(^|\.)(activation_post_process|weight_fake_quant)(_\d+)?\.")
TRAINING_AIDS = re.compile(rf"(weight|bias)_(orig|mask)$|{OBSERVERS.pattern}")
COUNTERS = ("num_batches_tracked", "n_averaged")  # no part of the function, and often left out


def essential(state: Mapping[str, object]) -> State:
    return {
        plain_key(key): tensor
        for key, tensor in state.items()
        if isinstance(tensor, torch.Tensor) and not key.endswith(COUNTERS) and key != "steps"
    }


def readings(file: CheckpointFile, part: str | None) -> Iterator[tuple[str, State]]:
    """Each part without a teacher or an average that it carries along, which are parts themselves.

    Where OpenMMLab split a network into backbone and head, it also comes joined again. Where
    pruning or quantisation-aware training left tensors of their own, it also comes without.
    """
    for name, whole in file.parts(part).items():
        state = {key: t for key, t in essential(whole).items() if not CARRIED.match(key)}
        yield name, state
        if any(TRAINING_AIDS.search(key) for key in state):
            yield name, _plain(state)
        if {"backbone", "head"} <= {key.partition(".")[0] for key in state}:
            yield name, {re.sub(r"^(backbone|head)\.", "", k): t for k, t in state.items()}


def _plain(state: State) -> State:
    """A pruned weight is its original times its mask. Rounding is off whenever kdviz measures."""
    plain = {key: tensor for key, tensor in state.items() if not TRAINING_AIDS.search(key)}
    for name in (key.removesuffix("_orig") for key in state if key.endswith("_orig")):
        if f"{name}_mask" in state:
            plain[name] = state[f"{name}_orig"] * state[f"{name}_mask"]
    return plain


def choose_part(file: CheckpointFile, parts: list[str]) -> str:
    """The only network of these. A moving average counts only when it is asked for."""
    parts = [name for name in parts if not AVERAGED.search(name)] or parts
    if len(parts) > 1:
        raise ChoiceError(f"{file.path} holds {len(parts)} networks.", "part", parts)
    return parts[0]


def nearest(file: CheckpointFile, part: str | None, wanted: State) -> State:
    """The part that has a network's keys or, failing that, the one that comes closest."""
    candidates = list(readings(file, part))
    exact = {name: state for name, state in candidates if state.keys() == wanted.keys()}
    # Class counts aside, shapes tell two networks of one family apart.
    alike = [
        n for n, s in exact.items() if all(s[k].shape[1:] == t.shape[1:] for k, t in wanted.items())
    ]
    if exact:
        return exact[choose_part(file, alike or list(exact)[:1])]
    return max((s for _, s in candidates), key=lambda s: (len(s.keys() & wanted.keys()), len(s)))


def class_count(saved: State, wanted: State) -> int | None:
    """The file's number of outputs, if that is all that sets it apart from the network."""
    differing = [
        (saved[k].shape, t.shape)
        for k, t in wanted.items()
        if k in saved and not OBSERVERS.search(k)
    ]
    differing = [(ours, theirs) for ours, theirs in differing if ours != theirs]
    counts = {ours[0] for ours, theirs in differing if ours and ours[1:] == theirs[1:]}
    return counts.pop() if len(counts) == 1 else None


def differences(saved: State, wanted: State) -> list[str]:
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
        "write a function that builds it, and name FILE.py:FUNCTION as the model."
    )
