"""The Likeness page, and the other pages with several seeds."""

import re

from colours import RIGHT, add_network, make_colours, outputs
from playwright.sync_api import expect
from serving import serving, settle

from .looking import choose, panel, swipe_scrolls


def test_from_a_class_that_suffered_to_its_photos_one_seed_at_a_time(page, tmp_path):
    folder = make_colours(tmp_path / "study")
    for seed in range(2):
        for role in ("student", "baseline"):
            more = {"training_method": f"{role}s", "training_seed": seed}
            add_network(folder, f"{role}-{seed}", (4 + seed) * RIGHT, **more)
    outputs(folder)
    with serving(["kdviz", "app", folder, "--allow-code"], tmp_path / "home") as server:
        page.goto(f"{server.address}/likeness")
        table = page.get_by_role("table", name="Likeness at the last epoch")
        expect(table.locator("tbody th")).to_have_text(["student", "students", "baselines"])
        expect(table).to_contain_text("63.3%")
        expect(page.get_by_role("table", name="One method against another")).to_contain_text(
            "students minus baselines"
        )
        settle(page)
        page.locator(".barlayer .trace").last.locator(".point").nth(1).click(force=True)
        expect(page.locator(".card .title b")).to_have_text(["blue/0"])
        expect(page).to_have_url(re.compile("likeness.photos=inherited"))

        page.locator(".card").click()  # which is beyond the sample
        expect(page.get_by_role("heading", name="blue/0")).to_be_visible()
        choose(page, "Training seed", "1")
        expect(page.locator(".panel h2")).to_have_text(
            ["teacher", "student", "student-1", "baseline-1"]
        )
        expect(panel(page, "student")).to_contain_text("✗ green")

        page.goto(f"{server.address}/?change=lost")
        expect(page.locator(".card .title b")).to_have_text(["red/1", "red/7"])


def test_a_swipe_over_a_chart_scrolls_the_page(demo, page):
    page.context.new_cdp_session(page).send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    page.goto(f"{demo}/likeness")
    expect(chart := page.locator(".js-plotly-plot:has(.nsewdrag)").first).to_be_visible()
    settle(page)
    assert swipe_scrolls(page, chart)
