"""The studies that the user has made or opened in the app, to switch between."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from kdviz.errors import KdvizError
from kdviz.files.access import read_text, replacing
from kdviz.files.paths import DEMOS, MANIFEST, user_folder
from kdviz.study.manifest import cached_manifest

RECENT_FILE = "studies.txt"


def remember(folder: Path) -> None:
    if folder not in (known := _read()):
        with replacing(user_folder() / RECENT_FILE) as draft:
            draft.write_text("".join(f"{path}\n" for path in [*known, folder]), encoding="utf-8")


def studies(also: Iterable[Path] = ()) -> dict[str, Path]:
    """Return the demos and the studies that still exist, by name. A taken name gets a number."""
    named = dict(DEMOS)
    for folder in [*_read(), *also]:
        if folder not in named.values() and (folder / MANIFEST).is_file():
            choices = (folder.name, *(f"{folder.name} ({n})" for n in range(2, len(named) + 2)))
            named[next(name for name in choices if name not in named)] = folder
    return named


def titles(named: Mapping[str, Path]) -> dict[str, str]:
    """By name, each study's title. One that another has too gets the name as well."""
    given = dict.fromkeys(named, "")
    for name, folder in named.items():
        with suppress(KdvizError):
            given[name] = cached_manifest(folder).title
    counts = Counter(title or name for name, title in given.items())
    return {
        name: f"{title} ({name})" if title and counts[title] > 1 else title or name
        for name, title in given.items()
    }


def _read() -> list[Path]:
    listing = user_folder() / RECENT_FILE
    return (
        [Path(line) for line in read_text(listing).splitlines() if line] if listing.exists() else []
    )
