"""The one place that decides whether two names are one class.

Names are one class if they differ only in Unicode form, letter case, or underscores for spaces.
ImageNet's classes also go by a WordNet id, an index, a short name and a long name.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

IMAGENET_SIZE = 1000
WORDNET_ID = re.compile(r"(?<![^\W_])n\d{8}(?![^\W_])")
BACKGROUND = "background"
AGREEING = 0.8  # of a list's names, in place, for it to be one of ImageNet's in another spelling
# torchvision's names for the classes whose short name is another's too.
SECOND_NAMES = {"n02012849": "crane bird", "n03710721": "maillot tank suit"}
MACHINE_CRANE = "n03126707"

Positions = dict[str, list[int]]


def places(names: Iterable[str | None], among: Sequence[str]) -> NDArray[np.intp]:
    """For each name, the index of the one of `among` that is the same class, or −1.

    The same spelling goes first, so "a" and "A" stay two classes in a list that has both.
    Give all the names at once: a whole list of ImageNet's tells its two cranes apart by their
    places, and the numbers 0 to 9 together are a dataset's own, and not ImageNet's indices.
    """
    asked, known = tuple(name or "" for name in names), tuple(among)
    if asked == known:
        return np.arange(len(known))
    exact, loose, by_id, is_certain = _index(known)
    whole = _whole_list(asked)
    distinct = set(asked) - {""}
    by_name = _imagenet_ids(distinct, is_certain, by_id) if by_id else {}
    if not is_certain and (whole or any(map(WORDNET_ID.search, distinct))):
        by_id = by_id or _positions(map(_indexed(known).get, known))
        by_name = by_name or _imagenet_ids(distinct, False, ())

    def place(name: str, synset: str | None) -> int:
        if synset and by_id and (synset in by_id or is_certain or name not in exact):
            return by_id.get(synset, [-1])[0]
        found = exact.get(name) or loose.get(folded(name), [])
        return found[0] if len(found) == 1 or (found and not by_id) else -1

    if whole:
        return np.array(list(map(place, asked, whole)), dtype=np.intp)
    found = {name: place(name, by_name.get(name)) for name in distinct}
    return np.array([found.get(name, -1) for name in asked], dtype=np.intp)


def folded(name: str) -> str:
    """The spelling that all spellings of a name share."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


def numbered(labels: Iterable[str | None]) -> tuple[str, ...]:
    """The classes of a dataset that lists none: by their numbers, or in ImageFolder's order.

    Each class is there once, in its first spelling. Single letters differ by their case.
    """
    names = sorted(set(filter(None, labels)), key=lambda n: (unicodedata.normalize("NFC", n), n))
    first: dict[str, str] = {}
    for name in names:
        has_case = len(name) == 1 or (name.lower() == "cardigan" and len(names) >= 100)
        first.setdefault(name if has_case else folded(name), name)
    return tuple(sorted(first.values(), key=int) if are_numbers(names) else first.values())


def with_gaps(classes: tuple[str, ...]) -> tuple[str, ...]:
    """Numbered classes, with the few numbers that no photo has. Each is still an output's own."""
    if not are_numbers(classes):
        return classes
    first, end = min(int(classes[0]), 1), min(int(classes[-1]) + 1, 2 * len(classes))
    run = tuple(map(str, range(first, end)))
    return run if set(classes) <= set(run) else classes


def told_apart(names: Sequence[str]) -> tuple[str, ...]:
    """A dataset's list of classes, with a WordNet id or an index after names that it has twice."""
    at, ids = _positions(names), _whole_list(tuple(names))
    return tuple(
        name if len(at.get(name, ())) < 2 else f"{name} ({(ids and ids[place]) or place})"
        for place, name in enumerate(names)
    )


def are_numbers(names: Collection[str]) -> bool:
    return bool(names) and all(name.isdecimal() and len(name) < 19 for name in names)


@cache
def imagenet_names(subset: str = "imagenet-1k") -> tuple[str, ...]:
    """The short names of one of timm's sets of ImageNet classes, in order. No two are equal.

    The thousand are spelled as in torchvision.
    """
    if (set_name := re.sub(r"[-_\s]", "", subset.lower())) == "imagenet1k":
        return tuple(SECOND_NAMES.get(one) or _short(one) for one in _imagenet())
    ids = _lists().get(set_name) or _lists()[f"{set_name}goog"]
    at = _positions(folded(_short(one)) for one in ids)
    return tuple(
        _short(one) if len(at[folded(_short(one))]) == 1 else f"{_short(one)} ({one})"
        for one in ids
    )


@lru_cache(32)
def _index(among: tuple[str, ...]) -> tuple[Positions, Positions, Positions, bool]:
    """The places by spelling, by folded spelling and by WordNet id, and if it is surely ImageNet's.

    A list has ids only if all of its classes are ImageNet's.
    """
    ids: Sequence[str | None] | None = _whole_list(among)
    own = {name for name in among if folded(name) != BACKGROUND}
    is_certain = bool(ids)
    if not ids:
        by_name = _imagenet_ids(own, False, ())
        ids = [by_name.get(name) for name in among]
        if not all(name in by_name or folded(name) == "crane" for name in own):
            ids = []
        is_certain = bool(ids) and all(map(WORDNET_ID.search, own))
    exact, loose = (_positions(names) for names in (among, map(folded, among)))
    return exact, loose, _positions(ids), is_certain


def _imagenet_ids(names: Collection[str], indices: bool, more: Collection[str]) -> dict[str, str]:
    """The WordNet id of each name that has one alone. `more` are ids beyond the thousand."""
    ids = _indexed(names) if indices else {}
    tables = [_spellings(_imagenet())]
    if not set(more) <= set(_imagenet()):
        tables.append(_spellings(tuple(more)))
    for name in names:
        if stated := WORDNET_ID.search(name):
            ids[name] = stated[0]
            continue
        hits = [t[key] for t in tables for key in (name, f" {folded(name)}") if key in t]
        if hits and len(hits[0]) == 1:
            (ids[name],) = hits[0]
    if "crane" in names and SECOND_NAMES["n02012849"] in names:
        ids["crane"] = MACHINE_CRANE
    return ids


def _indexed(names: Collection[str]) -> dict[str, str]:
    """The ids of names that are ImageNet's indices. A short run from 0 or 1 is no such thing."""
    numbers = set(map(int, names)) if are_numbers(names) else set()
    if not numbers or max(numbers) >= IMAGENET_SIZE:
        return {}
    is_run = min(numbers) <= 1 and max(numbers) - min(numbers) + 1 == len(numbers)
    if is_run and 1 < len(numbers) < IMAGENET_SIZE:
        return {}
    return {name: _imagenet()[int(name)] for name in names}


@lru_cache(8)
def _spellings(synsets: tuple[str, ...]) -> dict[str, set[str]]:
    """The ids by name, and by folded name after a space. A long name goes before a short one."""
    table: dict[str, set[str]] = {}
    for spell in (_short, _long, SECOND_NAMES.get):
        ids = defaultdict(set)
        for synset in synsets:
            if name := spell(synset):
                ids[name].add(synset)
                ids[f" {folded(name)}"].add(synset)
        table |= ids
    return table


def _whole_list(names: tuple[str, ...]) -> tuple[str | None, ...] | None:
    """The ids of a list that is one of ImageNet's in its order, perhaps after a background."""
    if len(names) < IMAGENET_SIZE:
        return None
    for synsets in _lists().values() if len(names) > IMAGENET_SIZE + 1 else [_imagenet()]:
        if (extra := len(names) - len(synsets)) in (0, 1):
            for ids in {(None,) * extra + synsets, synsets + (None,) * extra}:
                pairs = list(zip(names, ids, strict=True))
                agreeing = sum(_is_called(synset, name) for name, synset in pairs)
                # A name of another class in this place means another order, however slight.
                if agreeing >= AGREEING * len(names) and not _is_reordered(pairs, synsets):
                    return ids
    return None


def _is_called(synset: str | None, name: str) -> bool:
    if not synset:
        return False
    spellings = (_short(synset), _long(synset), SECOND_NAMES.get(synset, ""))
    return synset in name or folded(name) in map(folded, spellings)


def _is_reordered(pairs: list[tuple[str, str | None]], synsets: tuple[str, ...]) -> bool:
    others = [name for name, synset in pairs if synset and not _is_called(synset, name)]
    strays = sum(name in _spellings(synsets) or bool(WORDNET_ID.search(name)) for name in others)
    return strays > len(others) / 2


def _positions(names: Iterable[str | None]) -> Positions:
    positions: Positions = {}
    for place, name in enumerate(names):
        if name:
            positions.setdefault(name, []).append(place)
    return positions


def _long(synset: str) -> str:
    return _lemmas().get(synset, synset)


def _short(synset: str) -> str:
    return _long(synset).partition(",")[0]


@cache
def _imagenet() -> tuple[str, ...]:
    return tuple((_tables() / "imagenet_synsets.txt").read_text().split())


@cache
def _lists() -> dict[str, tuple[str, ...]]:
    """The ids of each of ImageNet's larger sets of classes."""
    return {
        path.stem.removesuffix("synsets").replace("_", ""): tuple(path.read_text().split())
        for path in sorted(_tables().glob("*k*_synsets.txt"))
    }


@cache
def _lemmas() -> dict[str, str]:
    lines = (_tables() / "imagenet_synset_to_lemma.txt").read_text(encoding="utf-8").splitlines()
    return dict(line.split("\t") for line in lines)


def _tables() -> Path:
    """The folder of `timm.data.ImageNetInfo`'s files. Importing timm would import PyTorch."""
    spec = find_spec("timm")
    assert spec and spec.origin
    return Path(spec.origin).parent / "data" / "_info"
