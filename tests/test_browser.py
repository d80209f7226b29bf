"""The real server in Chromium."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from making import make_study, picture, save
from playwright.sync_api import expect, sync_playwright

import kdviz
from kdviz.exports.sheets import interval
from kdviz.places import DEMO, ROOT

PATIENCE = 240  # seconds
expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        names = ("chromium", "chromium-browser", "google-chrome")
        found = [*map(shutil.which, names), playwright.chromium.executable_path]
        path = next((path for path in found if path and Path(path).exists()), None)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def serving(command, home, port_flag="--port", **environment):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment |= {"KDVIZ_HOME": str(home), "STREAMLIT_SERVER_HEADLESS": "true"}
    words = [sys.executable, "-m", *map(str, command), f"{port_flag}={port}"]
    server = subprocess.Popen(words, cwd=ROOT, env=os.environ | environment)
    try:
        address, deadline = f"http://127.0.0.1:{port}", time.monotonic() + PATIENCE
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while True:
            with suppress(OSError), direct.open(f"{address}/_stcore/health"):
                break
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)
        yield address
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="module")
def demo(browser, tmp_path_factory):
    """The demo on a machine that has no network, and has never fetched the teacher's backbone."""
    home = tmp_path_factory.mktemp("home")
    offline = {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(home / "hub"),
        "HF_HUB_CACHE": str(home / "hub"),
    }
    with serving(["streamlit", "run", "app.py"], home, "--server.port", **offline) as address:
        yield address


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(1000 * PATIENCE)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    crashed = page.get_by_test_id("stException").count()
    page.close()
    assert not crashed and not errors
    assert all(url.startswith(("http://127.0.0.1", "data:", "blob:")) for url in requests)


def panel(page, name):
    return page.locator(".panel", has=page.get_by_role("heading", name=name, exact=True))


def drag_box(page, left, top, right, bottom):
    board = page.get_by_role("img", name="The photo, to mark the object on")
    expect(board).to_be_visible()
    board.hover()
    at = board.bounding_box()
    page.mouse.move(at["x"] + left * at["width"], at["y"] + top * at["height"])
    page.mouse.down()
    page.mouse.move(at["x"] + right * at["width"], at["y"] + bottom * at["height"], steps=3)
    page.mouse.up()


def curves_drawn(page):
    """For each chart, its named lines' y values."""
    expect(page.locator(".js-plotly-plot .legend")).to_have_count(3)
    script = (
        """plots => plots.map(p => Object.fromEntries(p._fullData.map(t => [t.name, [...t.y]])))"""
    )
    return page.locator(".js-plotly-plot").evaluate_all(script)


def test_a_deep_link_to_the_curves_of_one_photo(demo, page):
    page.goto(f"{demo}/training?over=one+photo&photo=dog&b=0.3")
    concepts, distance, rho = curves_drawn(page)
    results = kdviz.open_study(DEMO)
    dog = results.photos.index("dog")
    for name in ("student", "baseline"):
        curves = results.curves(name, b=0.3)
        assert concepts[name] == curves.n_fg[dog].tolist()
        assert distance[name] == pytest.approx(curves.all_distances)
        assert rho[name][-1] == pytest.approx(curves.rho[dog, -1])
    assert concepts["peak"] == [max(concepts["baseline"])]

    page.get_by_text("all photos").click()
    expect(page.get_by_role("heading", name="Mean of 20 photos")).to_be_visible()
    student = results.findings(b=0.3)["networks"][1]
    expect(page.locator(".kdviz-table tbody tr").first).to_contain_text(f"{student['n_fg']:.2f}")


def test_overlays_show_and_follow_b_during_the_drag(demo, page):
    page.goto(f"{demo}/?photo=sheep")
    results = kdviz.open_study(DEMO)

    def check(b):
        for name in results.networks:
            entropy = results.maps(name)[results.photos.index("sheep"), -1]
            concepts = kdviz.find_concepts(entropy, results.foreground("sheep"), b)
            expect(panel(page, name).locator(".n-fg b")).to_have_text(str(concepts.n_fg))
            expect(panel(page, name).locator(".n-bg b")).to_have_text(str(concepts.n_bg))
            drawn = panel(page, name).locator("path.on").get_attribute("d")
            cells = [[int(y), int(x)] for x, y in re.findall(r"M(\d+)\S* (\d+)", drawn)]
            assert cells == [[*cell] for cell in zip(*concepts.foreground.nonzero(), strict=True)]

    check(0.2)
    slider = page.get_by_role("slider", name="b", exact=True)
    slider.hover()
    page.mouse.down()
    b = float(slider.input_value())
    assert b > 0.4
    check(b)
    page.mouse.up()
    expect(page).to_have_url(re.compile(f"b={b:g}"))
    page.get_by_role("link", name="Training").click()
    expect(page).to_have_url(re.compile(f"training.*b={b:g}"))


def test_a_layer_that_is_not_stored_is_computed(demo, page):
    page.goto(f"{demo}/?photo=owl&layer=backbone.layer2&epoch=10")
    expect(page.locator(".panel progress").first).to_be_visible()
    expect(panel(page, "student")).to_contain_text("epoch 10 · backbone.layer2")
    expect(panel(page, "student").locator(".n-fg b")).to_have_text(re.compile(r"\d+"))


def test_an_upload_gets_its_maps_even_without_the_teachers_backbone(demo, page, browser, tmp_path):
    page.goto(demo)
    page.get_by_role("button", name="Use my own photo").click()
    page.locator("input[type=file]").set_input_files(save("no picture", tmp_path / "bad.png"))
    expect(page.get_by_role("alert")).to_contain_text("Cannot read bad.png")
    mine = shutil.copy(DEMO / "photos" / "cow.jpg", tmp_path / "my _cow_ [1].jpg")
    page.reload()
    page.get_by_role("button", name="Use my own photo").click()
    page.locator("input[type=file]").set_input_files(mine)
    expect(page.get_by_role("heading", name="my _cow_ [1].jpg")).to_be_visible()
    page.keyboard.press("Escape")
    drag_box(page, 0.15, 0.3, 0.9, 0.9)
    for name in ("student", "baseline"):
        expect(panel(page, name).locator(".n-fg b")).to_have_text(re.compile(r"[1-9]\d*"))
    expect(panel(page, "teacher")).to_contain_text("Cannot download")

    visitor = browser.new_page()
    visitor.goto(page.url)
    expect(visitor.locator(".n-fg")).to_have_count(3)
    assert "_cow_" not in visitor.content()
    visitor.close()


def test_from_folders_to_overlays_and_curves_on_the_study_page(page, tmp_path):
    files = make_study(tmp_path / "files")
    save(picture(seed=7), files / "photos" / "_[bare]_ &amp; é.png")
    trap = save(f"open({str(tmp_path / 'ran')!r}, 'w')", tmp_path / "trap.py")
    factory = f"{files.resolve() / 'net.py'}:make"

    def enter(box, text):
        box.fill(str(text))
        box.press("Enter")

    with serving(["kdviz", "app", "--factory", factory], tmp_path / "home") as address:
        page.set_viewport_size({"width": 1280, "height": 1600})  # a scroll would close a menu
        page.goto(f"{address}/study?tab=New+study")
        enter(page.get_by_label("Photos: a folder"), files / "photos")
        expect(page.get_by_text("3 photos, 2 with a foreground")).to_be_visible()
        sources = page.get_by_label("Checkpoints, or a pretrained model")
        enter(sources.nth(0), f"{trap}:make")
        expect(page.get_by_role("alert")).to_contain_text("is Python code")
        assert not (tmp_path / "ran").exists()

        cards = page.get_by_test_id("stColumn")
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
            enter(card.get_by_role("combobox", name="Architecture"), factory)
            expect(card).to_contain_text("32 px in, 3 classes out")
        expect(cards.nth(1)).to_contain_text("3 checkpoints, epochs 0 to 2")
        enter(page.get_by_label("Save in"), tmp_path / "mine")
        page.get_by_role("button", name="Save and measure").click()
        expect(page.get_by_text("21 of 21 maps are stored")).to_be_visible()
        assert len(list((tmp_path / "mine").glob("uploads/*/teacher.pt"))) == 1

        page.get_by_role("link", name="Training").click()
        assert len(curves_drawn(page)[0]["student"]) == 3
        expect(page.get_by_text("1 of 3 photos are left out")).to_be_visible()

        page.get_by_role("link", name="Compare").click()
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


def test_findings_give_six_verdicts_under_both_conventions_and_export(demo, page):
    page.goto(f"{demo}/findings")
    for convention in ("paper", "authors"):
        page.get_by_text(convention, exact=True).click()
        findings = kdviz.open_study(DEMO).findings(convention=convention)
        expect(page.locator(".kdviz-cards .metric")).to_contain_text(
            [f"{row['verdict']}{interval(row)}" for row in findings["differences"]]
        )
    expect(page.get_by_text("That selects on the outcome")).to_be_visible()
    expect(page.get_by_role("table", name="The paper's Table 3")).to_contain_text("43.77")
    expect(page.get_by_role("table", name="How much of a detour is noise")).to_contain_text(
        "student"
    )
    expect(page.locator(".js-plotly-plot .subplot")).to_have_count(6)

    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Report, HTML").click()
    page.set_content(download.value.path().read_text("utf-8"))
    expect(page.locator(".kdviz-cards .metric")).to_have_count(6)
    expect(page.locator(".js-plotly-plot")).to_have_count(4)


def test_the_two_checks_run_on_demand(demo, page):
    page.goto(f"{demo}/?photo=kingfisher")
    expect(panel(page, "student").locator("path.unsure")).to_have_attribute("d", re.compile("M"))
    page.get_by_role("button", name="Run both checks").click()
    expect(page.get_by_text("With shuffled weights the map moves by")).to_have_count(2)
    expect(page.get_by_text("concept cells moves the feature")).to_have_count(2)
