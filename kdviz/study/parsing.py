"""Lists of numbers as people type them, in a flag or a text box."""

import math
import re
from typing import TypeVar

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
