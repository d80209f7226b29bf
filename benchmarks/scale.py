"""The app in Chromium on studies of 50, 500 and 5,000 photos, with 3 networks and 15 epochs.

    python benchmarks/scale.py

Each study is opened on a fresh server, for the first time. It exits with 1 if 5,000 photos take
over 10 times what 500 take or over 1 GB, or turn a page over 1.5 times slower than 50 do.
"""

import re
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser
from serving import chromium, new_page, seconds_to_change, seconds_to_show, serving, settle
from synthetic import plant_maps, write_study

SIZES = (50, 500, 5000)
PAGES = {"": ".tile .counts", "training": ".kdviz-table td", "findings": ".kdviz-cards .metric"}
TURN, MEMORY = "turn a page", "the server's peak MB"


def visit(browser: Browser, folder: Path, photos: int) -> dict[str, float]:
    plant_maps(write_study(folder, photos, ["teacher", "student", "baseline"], 15))
    seconds = {}
    with serving(["kdviz", "app", folder], folder / "home") as server:
        for path, drawn in PAGES.items():
            page, name = new_page(browser), path or "gallery"
            seconds[f"open {name}"] = seconds_to_show(page, f"{server.address}/{path}", drawn)
            changes = []
            for _ in range(3):
                settle(page)
                page.get_by_role("slider", name=re.compile("^(b$|Concept threshold)")).focus()
                changes.append(seconds_to_change(page, "ArrowRight", drawn))
            seconds[f"b on {name}"] = median(changes)
            if not path:
                turns = []
                for _ in range(4):
                    settle(page)
                    page.get_by_role("button", name="Next page").focus()
                    turns.append(seconds_to_change(page, "Enter", ".card .title"))
                seconds[TURN] = median(turns)
            settle(page)
            page.close()
        return seconds | {MEMORY: server.megabytes("VmHWM")}


if __name__ == "__main__":
    with TemporaryDirectory() as place, chromium() as browser:
        small, tenth, large = (visit(browser, Path(place, str(n)), n) for n in SIZES)
    print(f"| Seconds | {' | '.join(f'{n:,}' for n in SIZES)} | Last two |\n" + "|---" * 5 + "|")
    for what in large:
        values = " | ".join(f"{one[what]:.2f}" for one in (small, tenth, large))
        print(f"| {what} | {values} | {large[what] / tenth[what]:.1f} |")
    slowest = max(large[what] / tenth[what] for what in large)
    sys.exit(slowest > 10 or large[MEMORY] > 1000 or large[TURN] > 1.5 * small[TURN])
