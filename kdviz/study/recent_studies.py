"""The studies that the user has made or opened in the app, to switch between."""

from collections.abc import Iterable
from pathlib import Path

from kdviz.files.access import read_text, replacing
from kdviz.files.paths import DEMO, MANIFEST, user_folder

RECENT_FILE = "studies.txt"


def remember(folder: Path) -> None:
    if folder not in (known := _read()):
        with replacing(user_folder() / RECENT_FILE) as draft:
            draft.write_text("".join(f"{path}\n" for path in [*known, folder]), encoding="utf-8")


def studies(also: Iterable[Path] = ()) -> dict[str, Path]:
    """Those that still exist, by folder name. A name that is taken gets a number."""
    named = {"demo": DEMO}
    for folder in [*_read(), *also]:
        if folder not in named.values() and (folder / MANIFEST).is_file():
            choices = (folder.name, *(f"{folder.name} ({n})" for n in range(2, len(named) + 2)))
            named[next(name for name in choices if name not in named)] = folder
    return named


def _read() -> list[Path]:
    listing = user_folder() / RECENT_FILE
    return (
        [Path(line) for line in read_text(listing).splitlines() if line] if listing.exists() else []
    )
