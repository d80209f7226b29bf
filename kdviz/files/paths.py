"""Where kdviz's own files are, and where it keeps the user's."""

import os
from pathlib import Path

from platformdirs import user_data_path

MANIFEST, EDITS = "study.toml", "foregrounds"  # within a study

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds app.py, pages/ and assets/ inside the package. A checkout holds them beside it.
ROOT = _PACKAGE if (_PACKAGE / "pages").is_dir() else _PACKAGE.parent
DEMO, SHORTCUT = ROOT / "assets" / "demo", ROOT / "assets" / "shortcut"
STEMS = ROOT / "assets" / "stems"
DEMOS = {"demo": DEMO, "shortcut": SHORTCUT}


def user_folder() -> Path:
    return Path(os.environ.get("KDVIZ_HOME") or user_data_path("kdviz", appauthor=False))
