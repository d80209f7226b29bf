"""Use an installed kdviz as a newcomer would. Run it with that Python, outside the checkout.

It exits with 1 if a command fails, a page or a site does not show, or the package changes.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from serving import chromium, new_page, serving

import kdviz
from kdviz.files.paths import DEMO

PACKAGE = Path(kdviz.__file__).parent


def files() -> dict[Path, int]:
    paths = (path for path in PACKAGE.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path: path.stat().st_mtime_ns for path in paths}


def run(*words: object) -> str:
    command = list(map(str, [Path(sys.executable).with_name("kdviz"), *words]))
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def main(home: Path) -> None:
    assert PACKAGE.is_relative_to(sys.prefix), f"{PACKAGE} is not an installed copy"
    os.environ["KDVIZ_HOME"], before = str(home), files()
    assert kdviz.__version__ in run("--version")
    assert len(json.loads(run("report", DEMO, "--json"))["hypotheses"]) == 5 * 3
    weights = max((DEMO / "weights" / "student").iterdir())
    printed = run("map", DEMO / "photos" / "dog.jpg", "--weights", weights, "--size", 64, "--json")
    assert len(json.loads(printed)["entropy"]) == 16
    run("site", "kdviz:shortcut", "--photos", 2, "--out", home / "site.html")
    with serving(["kdviz", "app"], home) as server, chromium() as browser:
        (page := new_page(browser)).goto((home / "site.html").as_uri())
        page.locator(".tile .n-fg").first.wait_for()
        page.goto(server.address)
        page.locator(".tile .n-fg").first.wait_for()
        page.goto(f"{server.address}/?study=shortcut")
        page.get_by_role("img", name="Concepts of shuffled").first.wait_for()
        page.goto(f"{server.address}/compare?networks=student&layer=fc2")  # which is computed
        page.get_by_text("map error").wait_for()
        page.goto(f"{server.address}/distil?scene=4+Features")
        page.get_by_text("the student's feature is").wait_for()
    assert files() == before, "something was written into the installed package"
    print(f"kdviz {kdviz.__version__} works from {PACKAGE}")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
