"""Draw the README's picture, and film the real app for it.

PYTHONPATH=benchmarks python tools/readme_animation.py
"""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page
from serving import chromium, new_page, serving, settle

import kdviz
from kdviz.figures.plates import Panel, map_panels, plate
from kdviz.palette import ROLES, SCHEDULE_SCALE, printed

DOCS = Path(__file__).parents[1] / "docs"


def picture() -> Image.Image:
    """The maps of the second demo's networks, on the dog with its tag."""
    study = kdviz.open_study("kdviz:shortcut")
    photo, row = study.picture("dog"), study.photos.index("dog")
    panels = [Panel(photo, "A square in the corner gives the class away", title="the photo")]
    for name in ("teacher", "student", "baseline"):
        (panel,) = map_panels(photo, study.maps(name)[row, -1], SCHEDULE_SCALE, None)
        panels.append(replace(panel, title=name, colour=printed(ROLES[name])))
    return plate([panels], photo.size[::-1])


def scenes(page: Page, address: str) -> Iterator[int]:
    """Sets up each frame, and yields the milliseconds that it stays."""

    def drawn(selector: str) -> None:
        page.locator(selector).first.wait_for()
        page.mouse.move(0, 0)
        settle(page)
        page.wait_for_timeout(1200)

    page.goto(f"{address}/distil?softened=1")
    drawn(".bar")
    for temperature in (1, 1.5, 2, 3, 4):
        page.get_by_role("slider", name="Temperature").fill(str(temperature))
        yield 1200 if temperature in (1, 4) else 220
    page.get_by_role("button", name="Next:").click()
    drawn("text=After 750 steps")
    yield 2000
    page.goto(address)
    drawn(".tile")
    yield 2200
    page.locator(".card", has=page.get_by_role("img", name="student on dog")).click()
    drawn(".stage")
    yield 1700
    for b in (0.16, 0.12, 0.16, 0.2, 0.28, 0.36, 0.28, 0.2):
        page.get_by_role("slider", name="b", exact=True).fill(str(b))
        yield 220
    page.goto(f"{address}/training?photo=dog&at=0")
    drawn(".transport")
    for _ in kdviz.open_study("kdviz:demo").epochs("student")[1:]:
        yield 450
        page.get_by_role("slider", name="epoch").press("ArrowRight")
    yield 1500
    page.goto(f"{address}/learn?step=8+The+cheat")
    for tag in ("Right tag", "Wrong tag", "No tag"):
        page.get_by_text(tag, exact=True).click()
        drawn(".stage")
        yield 2200
    page.goto(f"{address}/diagnosis?study=shortcut")
    drawn(".kdviz-finding")
    yield 2800


if __name__ == "__main__":
    picture().save(DOCS / "cheat.webp", quality=90)
    with (
        TemporaryDirectory() as home,
        serving(["kdviz", "app"], Path(home)) as server,
        chromium() as browser,
    ):
        page = new_page(browser)
        shots = [
            (Image.open(io.BytesIO(page.screenshot())), stay)
            for stay in scenes(page, server.address)
        ]
    frames, stays = zip(*shots, strict=True)
    frames[0].save(
        DOCS / "tour.webp", save_all=True, append_images=frames[1:], duration=stays, quality=72
    )
