"""The names of a network's outputs, as files hold them and as people type them."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from kdviz.data.classes import imagenet_names
from kdviz.errors import KdvizError
from kdviz.files.access import read_text, within

LONGEST_NAME = 255  # of a file


def in_order(value: object) -> tuple[str, ...] | None:
    """The names of a list, or of a mapping from names to indices or from indices to names."""
    if isinstance(value, Mapping):
        is_by_name = all(isinstance(index, int) for index in value.values())
        pairs = ((v, k) if is_by_name else (k, v) for k, v in value.items())
        by_index = {str(index): name for index, name in pairs}
        value = [by_index.get(str(index)) for index in range(len(value))]
    if isinstance(value, list | tuple) and all(isinstance(name, str | int) for name in value):
        return tuple(map(str, value)) or None
    return None


def parse_names(text: str, base: Path = Path()) -> tuple[str, ...]:
    """Read `imagenet`, names with commas or line breaks between, or a text or JSON file of them."""
    if text.strip().lower() == "imagenet":
        return imagenet_names()
    source, path = "The list of classes", within(base, text.strip())
    if not re.search("[,\n]", text.strip()) or (len(text) < LONGEST_NAME and path.is_file()):
        source, text = str(path), read_text(path)
        if path.suffix.lower() == ".json":
            return _from_json(text, path)
    between = "\n" if "\n" in text.strip() else ","
    names = tuple(name.strip() for name in text.strip().strip(",").split(between))
    if not all(names):
        raise KdvizError(f"{source} has an empty name, at output {names.index('')}. Name each one.")
    return names


def _from_json(text: str, path: Path) -> tuple[str, ...]:
    try:
        if names := in_order(json.loads(text)):
            return names
    except (ValueError, RecursionError):
        pass
    raise KdvizError(f"{path} must hold a JSON list of names, or an object of names and indices.")
