"""The architectures that kdviz can recognise, by the signature of their shapes."""

import json
from functools import cache
from pathlib import Path

# tools/signatures.py writes both.
INDEX, TWINS = Path(__file__).with_name("signatures.json"), Path(__file__).with_name("twins.json")


@cache
def by_signature() -> dict[str, list[str]]:
    return dict(json.loads(INDEX.read_text(encoding="utf-8")))


@cache
def twins() -> dict[str, str]:
    """Each key was run beside its value with the same weights, and gave the same outputs."""
    return dict(json.loads(TWINS.read_text(encoding="utf-8")))


def known_architectures() -> list[str]:
    return sorted({name for names in by_signature().values() for name in names})
