"""A network's settings as people type them, in a flag, a text box or an argument."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

from kdviz.data.images import Channels, InputSize, on_unit_scale, plain_size
from kdviz.data.inputs import PRESETS, Interpolation, plain_fit
from kdviz.errors import KdvizError, listed

Number = TypeVar("Number", int, float)


@dataclass(frozen=True)
class Settings:
    """What the user says of a network, as typed. kdviz finds out or asks for what is left empty."""

    model: str | None = None
    part: str | None = None
    options: str | None = None
    preset: str | None = None
    size: str | None = None
    fit: str | None = None
    interpolation: str | None = None
    channels: str | None = None
    mean: str | None = None
    std: str | None = None
    classes: str | None = None

    @property
    def input(self) -> dict[str, Any]:
        """The preset, and the fields of an `InputSpec`. Those that are not given are None."""
        mean = parse_numbers(self.mean, float, "The mean")
        std = parse_numbers(self.std, float, "The std")
        scaled = on_unit_scale(mean or (0,), std or (1,))
        try:
            fit = plain_fit(self.fit) if self.fit and self.fit.strip() else None
        except ValueError as error:
            raise KdvizError(f"{str(error).capitalize()}.") from None
        return {
            "preset": _one_of(self.preset, PRESETS, "The preset"),
            "size": parse_size(self.size, "The size"),
            "fit": fit,
            "interpolation": _one_of(
                self.interpolation, get_args(Interpolation), "The interpolation"
            ),
            "channels": _one_of(self.channels, get_args(Channels), "The order of the channels"),
            "mean": mean and scaled[0],
            "std": std and scaled[1],
        }


def spelt(value: object, between: str = ",") -> str | None:
    """A value as it is typed. It is the inverse of the functions below."""
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={json.dumps(one)}" for name, one in value.items())
    value = getattr(value, "tolist", lambda: value)()  # an array or a tensor
    if isinstance(value, Iterable) and not isinstance(value, str):
        return between.join(spelt(one) or "" for one in value)
    return None if value is None else str(value)


def split_names(text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def parse_numbers(text: str | None, kind: type[Number], what: str) -> tuple[Number, ...] | None:
    """`0.5,0.5`, `0.5 0.5` and `[0.5, 0.5]` are all the same. No text gives None."""
    words = re.findall(r"[^\s,;()\[\]]+", text or "")
    try:
        values = tuple(kind(word) for word in words)
    except ValueError:
        values = ()
    if len(values) != len(words) or not all(map(math.isfinite, values)):
        whole = "whole " if kind is int else ""
        raise KdvizError(f"{what} takes {whole}numbers with commas between, not {text!r}.")
    return values or None


def parse_size(text: str | None, what: str) -> InputSize | None:
    """A size is `224`, or height and width as `64,32` or `64x32`."""
    lengths = parse_numbers(re.sub(r"(?<=[\d\s])[xX×](?=[\d\s])", ",", text or ""), int, what)
    return plain_size(lengths) if lengths else None


def parse_options(text: str | None, what: str) -> dict[str, Any]:
    """Options are `transform_input=true, global_pool=max`. A value is JSON, or else a word."""
    options = {}
    for entry in filter(str.strip, re.split(r",(?=\s*\w+\s*=)", text or "")):
        name, equals, value = (part.strip() for part in entry.partition("="))
        if not (equals and name.isidentifier() and value):
            raise KdvizError(f"{what} takes NAME=VALUE, with commas between, not {text!r}.")
        try:
            options[name] = json.loads(
                value.lower() if value.lower() in ("true", "false") else value
            )
        except ValueError:
            options[name] = value
    return options


def _one_of(text: str | None, words: Iterable[str], what: str) -> str | None:
    known = {word.lower(): word for word in words}
    if text and text.strip().lower() not in known:
        raise KdvizError(f"{what} is {listed([*known.values()], 'or')}, not {text!r}.")
    return known[text.strip().lower()] if text else None
