"""The architectures that kdviz can recognise, by the signature of their shapes."""

import json
from functools import cache
from pathlib import Path

INDEX = Path(__file__).with_name("signatures.json")  # written by tools/signatures.py


@cache
def by_signature() -> dict[str, list[str]]:
    return dict(json.loads(INDEX.read_text(encoding="utf-8")))


def known_architectures() -> list[str]:
    return sorted({name for names in by_signature().values() for name in names})
