"""The app against a Streamlit page with one Plotly chart, both in Chromium in this one run.

    python benchmarks/reaction.py

Servers are warm and have the same settings, and every visitor's cache is empty. Each figure is a
median. It exits with 1 if a first screen takes over 1.5 times the plain page's time, or a change
over twice its rerun, or a new map's first sketch over a quarter of the map's time.
"""

import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, Page
from serving import (
    chromium,
    new_page,
    seconds_to_change,
    seconds_to_show,
    serving,
    settle,
    wait_until_warm,
)

from kdviz.cli.launch import SAFE_FLAGS
from kdviz.files.paths import DEMO

PLAIN = """
import plotly.graph_objects as go
import streamlit as st

photo = st.selectbox("Photo", {})
b = st.slider("Concept threshold", 0.0, 1.0, 0.2)
st.plotly_chart(go.Figure(go.Scatter(y=[*photo.encode(), 100 * b])))
"""
PHOTOS = ["dog", "owl", "sheep", "kitten", "heron", "horse", "calf", "duck"]
LINE, BARS, OVERLAY = ".js-plotly-plot .js-line", ".js-plotly-plot .bars", "path.on"
RATIOS = {
    "first overlay, Gallery": ("plain: first chart", 1.5),
    "first overlay, Compare": ("plain: first chart", 1.5),
    "first result, Learn": ("plain: first chart", 1.5),
    "another photo, Compare": ("plain: a choice", 2),
    "another b, Gallery": ("plain: a slider", 2),
    "another b, Compare": ("plain: a slider", 2),
    "a new map's first sketch": ("the whole map", 0.25),
}


def choose(page: Page, photo: str, drawn: str) -> float:
    settle(page)
    page.get_by_role("combobox", name="Photo").fill(photo)
    page.get_by_role("option", name=photo, exact=True).wait_for()
    return seconds_to_change(page, "Enter", drawn)


def slide(page: Page, name: str, drawn: str) -> float:
    settle(page)
    page.get_by_role("slider", name=name, exact=name == "b").focus()
    return seconds_to_change(page, "PageUp", drawn)


def one_round(browser: Browser, plain: str, app: str, photo: str) -> dict[str, float]:
    seconds = {}
    with new_page(browser) as page:
        seconds["plain: first chart"] = seconds_to_show(page, plain, LINE)
        seconds["plain: a choice"] = choose(page, photo, LINE)
        seconds["plain: a slider"] = slide(page, "Concept threshold", LINE)
    with new_page(browser) as page:
        seconds["first overlay, Gallery"] = seconds_to_show(page, app, OVERLAY)
        seconds["another b, Gallery"] = slide(page, "b", OVERLAY)
    with new_page(browser) as page:
        seconds["first overlay, Compare"] = seconds_to_show(page, f"{app}/compare", OVERLAY)
        seconds["another photo, Compare"] = choose(page, photo, OVERLAY)
        seconds["another b, Compare"] = slide(page, "b", OVERLAY)
    with new_page(browser) as page:
        seconds["first result, Learn"] = seconds_to_show(page, f"{app}/learn", BARS)
    return seconds


def new_map(browser: Browser, app: str, photo: str) -> dict[str, float]:
    """Of the teacher, timed from the choice of a photo."""
    with new_page(browser) as page:
        page.goto(f"{app}/compare?networks=teacher&layer=fc2")
        page.get_by_text("map error").wait_for()
        sketch = choose(page, photo, OVERLAY)
        began = time.perf_counter() - sketch
        page.get_by_text("map error").wait_for()
        return {"a new map's first sketch": sketch, "the whole map": time.perf_counter() - began}


def main(place: Path) -> bool:
    names = sorted(path.stem for path in DEMO.glob("photos/*.jpg"))
    (place / "plain.py").write_text(PLAIN.format(names), encoding="utf-8")
    times = defaultdict(list)
    with (
        serving(["streamlit", "run", place / "plain.py", *SAFE_FLAGS], place) as plain,
        serving(["kdviz", "app"], place) as app,
        chromium() as browser,
    ):
        wait_until_warm(browser, app.link)
        _, *rounds = (one_round(browser, plain.address, app.address, photo) for photo in PHOTOS)
        for timed in rounds + [new_map(browser, app.address, photo) for photo in PHOTOS[:5]]:
            for what, seconds in timed.items():
                times[what].append(seconds)
    met = True
    print("| In kdviz | Seconds | Against | Seconds | Ratio | Target |\n" + "|---" * 6 + "|")
    for what, (other, target) in RATIOS.items():
        ours, theirs = median(times[what]), median(times[other])
        met &= ours <= target * theirs
        print(f"| {what} | {ours:.2f} | {other} | {theirs:.2f} | {ours / theirs:.2f} | {target} |")
    return met


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        sys.exit(not main(Path(folder)))
