"""Numbers, sizes and options as people type them, in a flag or a text box."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from kdviz.data.images import InputSize, plain_size
from kdviz.errors import KdvizError

Number = TypeVar("Number", int, float)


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
    """`224`, or height and width as `64,32` or `64x32`."""
    lengths = parse_numbers(re.sub(r"(?<=[\d\s])[xX×](?=[\d\s])", ",", text or ""), int, what)
    return plain_size(lengths) if lengths else None


def parse_options(text: str | None, what: str) -> dict[str, Any]:
    """`transform_input=true, global_pool=max`. A value is JSON, or else a word."""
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


def spelled_options(options: Mapping[str, Any] | None) -> str:
    return ", ".join(f"{name}={json.dumps(value)}" for name, value in (options or {}).items())
