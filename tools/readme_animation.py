"""Film the real app for the README.

PYTHONPATH=benchmarks python tools/readme_animation.py
"""

import io
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page
from serving import chromium, new_page, serving, settle

FILM = Path(__file__).parents[1] / "docs" / "tour.webp"


def scenes(page: Page, address: str) -> Iterator[int]:
    """Sets up each frame, and yields the milliseconds that it stays."""

    def drawn(selector: str) -> None:
        page.locator(selector).first.wait_for()
        page.mouse.move(0, 0)
        settle(page)
        page.wait_for_timeout(1200)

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
    for _ in range(8):
        yield 450
        page.get_by_role("slider", name="epoch").press("ArrowRight")
    yield 1500
    page.goto(f"{address}/learn?step=The+cheat")
    for tag in ("Right tag", "Wrong tag", "No tag"):
        page.get_by_text(tag, exact=True).click()
        drawn(".stage")
        yield 2200


if __name__ == "__main__":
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
    frames[0].save(FILM, save_all=True, append_images=frames[1:], duration=stays, quality=72)
