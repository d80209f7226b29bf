"""The Study page, and the app without it: `--share`."""

import re

from making import make_study, measured, picture, save
from playwright.sync_api import expect
from serving import serving, settle

import kdviz
from kdviz.study.manifest import read_manifest

from .looking import charts_drawn, drag_box, pick


def test_from_folders_to_overlays_and_curves_on_the_study_page(page, tmp_path):
    files = make_study(tmp_path / "files")
    save(picture(seed=7), files / "photos" / "_[bare]_ &amp; é.png")
    trap = save(f"open({str(tmp_path / 'ran')!r}, 'w')", tmp_path / "trap.py")
    factory = f"{files.resolve() / 'net.py'}:make"

    def enter(box, text):
        settle(page)
        box.fill(str(text))
        box.press("Enter")

    with serving(["kdviz", "app", "--factory", factory], tmp_path / "home") as server:
        page.set_viewport_size({"width": 1280, "height": 2800})  # a scroll would close a menu
        page.goto(f"{server.address}/study?tab=New+study")
        enter(page.get_by_label("Photos: a folder"), files / "photos")
        expect(page.get_by_text("3 photos, 2 with a foreground")).to_be_visible()
        sources = page.get_by_label("Checkpoints, or a pretrained model")
        enter(sources.nth(0), f"{trap}:make")
        expect(page.get_by_role("alert")).to_contain_text("is Python code")
        assert not (tmp_path / "ran").exists()

        cards = page.get_by_test_id("stColumn")
        settle(page)
        cards.nth(0).get_by_role("button", name="Upload").click()
        page.get_by_test_id("stPopoverBody").locator("input[type=file]").set_input_files(
            files / "teacher.pt"
        )
        expect(sources.nth(0)).not_to_have_value(re.compile("trap"))
        page.keyboard.press("Escape")
        for place, name in enumerate(["teacher", "student", "baseline"]):
            card = cards.nth(place)
            if place:
                enter(sources.nth(place), files / name)
            expect(card.get_by_role("alert")).to_contain_text("FILE.py:FUNCTION")
            card.get_by_text("Architecture and input").click()
            pick(page, card.get_by_role("combobox", name="Architecture"), factory)
            expect(card).to_contain_text("32 px in, 3 classes out")
        expect(cards.nth(1)).to_contain_text("3 checkpoints, epochs 0 to 2")
        cards.nth(1).get_by_text("Role and training run").click()
        pick(page, cards.nth(1).get_by_role("combobox", name="Its baseline"), "baseline")
        enter(cards.nth(1).get_by_label("Training seed"), 7)
        enter(cards.nth(1).get_by_role("textbox", name="Training method"), "features")
        enter(page.get_by_label("Save in"), tmp_path / "mine")
        settle(page)
        page.get_by_role("button", name="Save and measure").click()
        expect(page.get_by_text("21 of 21 maps with grain 0.5 are stored")).to_be_visible()
        assert len(list((tmp_path / "mine").glob("uploads/*/teacher.pt"))) == 1
        spec = read_manifest(tmp_path / "mine").networks["student"]
        assert (spec.baseline, spec.training_seed, spec.training_method) == (
            "baseline",
            7,
            "features",
        )

        page.get_by_role("link", name="Findings").click()
        page.get_by_role("button", name="Run the controls").click()
        expect(page.get_by_text("needs 5 scored photos, and there are 3")).to_be_visible()

        page.get_by_role("link", name="Training").click()
        assert len(charts_drawn(page, 4)[0]["student"]) == 3
        expect(page.get_by_text("3 photos are left out: 1 for student")).to_be_visible()

        page.get_by_role("link", name="Gallery").click()
        expect(page.get_by_text("no object marked")).to_have_count(3)
        page.locator(".card").first.click()
        results = kdviz.open_study(tmp_path / "mine")
        bare = results.photos[0]
        expect(page.get_by_role("heading", name=bare)).to_be_visible()
        expect(page.locator(".board.heat")).to_have_count(3)
        expect(page.get_by_text("no foreground marked")).to_be_visible()
        page.get_by_text("Mark the object", exact=True).click()
        drag_box(page, 0.01, 0.01, 0.5, 0.75)
        expect(page.locator(".n-fg")).to_have_count(3)
        assert results.foreground(bare).sum() == 8 * 12
        before = page.locator(".panel .outline").first.get_attribute("d")
        drag_box(page, 0.9, 0.9, 0.9, 0.9)
        expect(page.locator(".panel .outline").first).not_to_have_attribute("d", before)
        assert results.foreground(bare).sum() == 8 * 12 + 1 and results.foreground(bare)[14, 14]


def test_visitors_browse_and_upload_but_read_no_folder_and_change_nothing(page, study, tmp_path):
    measured(study)
    save("no picture", study / "photos" / "zebra.png")
    kdviz.open_study(study).findings()
    before = {path: path.read_bytes() for path in study.rglob("*") if path.is_file()}
    command = ["kdviz", "app", study, "--allow-code", "--share", "--address", "127.0.0.1"]
    with serving(command, tmp_path / "home") as server:
        page.goto(f"{server.address}/study?tab=New+study&study=demo")
        expect(page.locator(".card .title b")).to_have_text(["one", "two", "zebra"])
        expect(page.get_by_role("link", name="Study")).to_have_count(0)
        page.goto(f"{server.address}/compare?photo=zebra")
        expect(page.get_by_role("alert").first).to_contain_text("Cannot read zebra.png as")
        page.goto(f"{server.address}/findings")
        expect(page.get_by_text("maps are missing")).to_be_visible()
        settle(page)
        expect(page.get_by_role("button", name=re.compile("easure|controls"))).to_have_count(0)

        page.goto(f"{server.address}/compare?layer=act")
        expect(page.locator(".n-fg")).to_have_count(3)
        expect(page.get_by_text("Mark the object")).to_have_count(0)
        expect(page.get_by_text("map error")).to_have_count(3)
        settle(page)
        page.get_by_role("button", name="Use my own photo").click()
        page.locator("input[type=file]").set_input_files(save(picture(seed=9), tmp_path / "my.png"))
        expect(page.get_by_role("heading", name="my.png")).to_be_visible()
        page.keyboard.press("Escape")
        drag_box(page, 0.1, 0.1, 0.6, 0.6)
        expect(page.locator(".n-fg")).to_have_count(3)
        assert str(tmp_path) not in page.content()
    assert before == {path: path.read_bytes() for path in study.rglob("*") if path.is_file()}
