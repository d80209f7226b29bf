"""TOML files that users edit: checked by pydantic, with mistakes reported by key."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import tomlkit
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from tomlkit.items import Item

from kdviz.errors import KdvizError, suggest
from kdviz.files.access import read_text, replacing
from kdviz.files.limits import TOML_MB

UNION_MEMBER = re.compile(r"constrained-int|tuple\[.*\]")  # pydantic's names for them, in a path


class Table(BaseModel):
    """A table of a TOML file. A field's description is its comment in the file."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"there is no key {key!r}. {suggest(key, cls.model_fields)}")
        return values

    @classmethod
    def checked(cls, values: Mapping[str, Any], where: object) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            key = ".".join(
                str(part) for part in fault["loc"] if not UNION_MEMBER.fullmatch(str(part))
            )
            text = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "missing":
                text = "this key is missing"
            elif fault["type"] != "value_error":
                text = f"{text[0].lower()}{text[1:]}, but is {fault['input']!r}"
            stop = "" if text.endswith((".", "?")) else "."
            raise KdvizError(f"In {where}{key and f', at {key}'}: {text}{stop}") from None

    def changed(self, **values: Any) -> Self:
        """A checked copy with other values."""
        given = {key: getattr(self, key) for key in self.model_fields_set}
        return self.checked(given | values, "the settings")

    def write(self, path: Path, heading: str) -> None:
        """Write the keys that were given. An existing file keeps its comments and its order."""
        document = tomlkit.parse(read_text(path) if path.exists() else f"# {heading}\n\n")
        _merge(self, document)
        with replacing(path) as draft:
            draft.write_text(tomlkit.dumps(document), encoding="utf-8")


def read_toml(path: Path, newest_format: int) -> dict[str, Any]:
    try:
        values = tomllib.loads(read_text(path, TOML_MB))
    except tomllib.TOMLDecodeError as error:
        hint = " Write paths with forward slashes." if "\\" in read_text(path) else ""
        raise KdvizError(f"{path} is not valid TOML: {error}.{hint}") from None
    except RecursionError:
        raise KdvizError(f"{path} nests its lists or tables too deeply to be read.") from None
    if isinstance(values.get("format"), int) and values["format"] > newest_format:
        raise KdvizError(
            f"{path} has format {values['format']}, and this kdviz reads up to "
            f"{newest_format}. Upgrade kdviz."
        )
    return values


def _holds_tables(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(one, Table) for one in value.values())


def _merge(source: Table | dict[str, Table], target: Any) -> None:
    notes: dict[str, str | None] = {}
    values: dict[str, Any]
    if isinstance(source, Table):
        notes = {key: field.description for key, field in type(source).model_fields.items()}
        values = {k: v for k, v in source if k in source.model_fields_set and v is not None}
    else:
        values = source
    for key in set(target) - set(values):
        del target[key]
    for key, value in values.items():
        if isinstance(value, Table | dict):
            table = target.get(key, tomlkit.table(is_super_table=_holds_tables(value)))
            _merge(value, table)
            if key not in target:
                target[key] = table
        elif target.get(key) != (plain := list(value) if isinstance(value, tuple) else value):
            item: Item = tomlkit.item(plain)
            if key not in target and (note := notes.get(key)):
                item.comment(note)
                item.trivia.comment_ws = " " * max(2, 33 - len(key) - len(item.as_string()))
            target[key] = item
