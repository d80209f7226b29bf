"""The Diagnosis page, and the sheet that it hands out."""

import re

from colours import RIGHT, add_network, make_colours, outputs
from playwright.sync_api import expect
from serving import serving

from .looking import choose


def test_from_the_verdict_to_the_photos_and_one_printed_page(page, tmp_path):
    folder = make_colours(tmp_path / "study")
    add_network(folder, "student-sound", 4 * RIGHT)
    outputs(folder)
    with serving(["kdviz", "app", folder, "--allow-code"], tmp_path / "home") as server:
        page.goto(f"{server.address}/diagnosis")
        expect(page.locator(".kdviz-verdict > b")).to_contain_text("Worse")
        card = page.locator(".kdviz-finding").first
        expect(card.locator("h3")).to_contain_text("student never says “red”")
        expect(card.locator("img:visible")).to_have_count(8)
        card.get_by_text("Photos of “red” that only").click()
        expect(card.locator("img:visible")).to_have_count(10)
        expect(page.get_by_role("table", name="What it costs")).to_contain_text("36 B")
        with page.expect_download() as download:
            page.get_by_role("button", name="One page to send").click()
        download.value.save_as(tmp_path / "verdict.html")

        choose(page, "Network", "student-sound")
        expect(page.get_by_text("No finding")).to_be_visible()
    page.goto((tmp_path / "verdict.html").as_uri())
    assert len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) == 1
