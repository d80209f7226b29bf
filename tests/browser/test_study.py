"""The Study page, and the app without it: `--share`."""

import os
import re
import signal
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest
from filelock import FileLock
from making import edit, left_half, make_study, measured, picture, save, tiny
from playwright.sync_api import expect
from serving import serving, settle
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import kdviz
from kdviz.networks.builtin import small_resnet
from kdviz.study.manifest import read_manifest
from kdviz.study.study import Study

from .looking import charts_drawn, click, drag_box, go_to, pick, press, upload_photo


def enter(page, box, text):
    settle(page)
    box.fill(str(text))
    box.press("Enter")


def upload(page, place, *files):
    """To the photos, or to a network's card. One folder goes to the uploader of folders."""
    settle(page)
    place.get_by_role("button", name="Upload").first.click()
    inputs = page.get_by_test_id("stPopoverBody").locator("input[type=file]")
    inputs.nth(int(files[0].is_dir())).set_input_files(files)
    expect(page.get_by_test_id("stPopoverBody")).to_have_count(0)


def card(page, name):
    return page.get_by_test_id("stColumn").filter(
        has=page.get_by_role("heading", name=name, exact=True)
    )


def give_architecture(page, name, factory):
    expect(card(page, name).get_by_role("alert")).to_contain_text("FILE.py:FUNCTION")
    card(page, name).get_by_text("Architecture and input").click()
    pick(page, card(page, name).get_by_role("combobox", name="Architecture"), factory)
    expect(card(page, name)).to_contain_text("No file states the fit")
    pick(page, card(page, name).get_by_role("combobox", name="Which one?"), "preset imagenet")
    expect(card(page, name)).to_contain_text("Size: 32 px")


def test_from_folders_to_overlays_and_curves_with_mistakes_on_the_way(
    demo, factory, page, tmp_path
):
    files = make_study(tmp_path / "files")
    save(picture(seed=7), files / "photos" / "_[bare]_ &amp; é.png")
    trap = save(f"open({str(tmp_path / 'ran')!r}, 'w')", tmp_path / "trap.py")
    page.set_viewport_size({"width": 1280, "height": 2400})
    page.goto(f"{demo}/study?tab=New+study")
    photos, alerts = page.get_by_label("Photos: a folder"), page.get_by_role("alert")
    enter(page, photos, "~photos")
    expect(alerts).to_contain_text("home folder of a user named 'photos'")
    enter(page, photos, files / "photos")
    expect(page.get_by_text("3 photos, 2 with a foreground")).to_be_visible()

    def source(name):
        return card(page, name).get_by_label("Checkpoints, or a pretrained model")

    enter(page, source("teacher"), f"{trap}:make")
    expect(alerts).to_contain_text("is Python code")
    assert not (tmp_path / "ran").exists()
    for name, place in {
        "teacher": "teacher.pt",
        "student": "student",
        "baseline": "baseline",
    }.items():
        enter(page, source(name), files / place)
        give_architecture(page, name, factory)
    expect(card(page, "student")).to_contain_text("3 checkpoints, epochs 0 to 2")
    expect(
        card(page, "student").get_by_role("img", name="What the network is given")
    ).to_be_visible()
    card(page, "student").get_by_text("Role and training run").click()
    pick(page, card(page, "student").get_by_role("combobox", name="Its baseline"), "baseline")
    enter(page, card(page, "student").get_by_label("Training seed"), 7)
    enter(page, page.get_by_label("Save in"), trap)
    press(page, "Save")
    expect(alerts).to_contain_text("trap.py is a file, and a folder is needed")
    enter(page, page.get_by_label("Save in"), tmp_path / "mine")
    settle(page)
    page.get_by_label("Title").fill("My first")  # and at once a click, with no Enter
    page.get_by_role("button", name="Save and measure").click(delay=150)
    expect(page.get_by_text("21 of 21 maps with grain 0.5 are stored")).to_be_visible()
    expect(page.get_by_role("heading", name="My first")).to_be_visible()
    spec = read_manifest(tmp_path / "mine").networks["student"]
    assert (spec.baseline, spec.training_seed) == ("baseline", 7)

    go_to(page, "Findings")
    page.get_by_role("button", name="Run the controls").click()
    expect(page.get_by_text("is not known: the test needs 5 scored photos")).to_be_visible()
    go_to(page, "Training")
    assert len(charts_drawn(page, 4)[0]["student"]) == 3
    expect(page.get_by_text("background cells: 1 photo.").last).to_be_visible()

    go_to(page, "Gallery")
    expect(page.get_by_text("no object marked")).to_have_count(3)
    page.locator(".card").first.click()
    results = kdviz.open_study(tmp_path / "mine")
    expect(page.get_by_role("heading", name=(bare := results.photos[0]))).to_be_visible()
    expect(page.get_by_text("no foreground marked")).to_be_visible()
    click(page, "Mark the object")
    drag_box(page, 0.01, 0.01, 0.5, 0.75)
    expect(page.locator(".n-fg")).to_have_count(3)
    at = page.get_by_role("img", name="to mark the object on").bounding_box()
    for column in range(10, 15):  # quicker than the page can follow
        page.mouse.click(at["x"] + (column + 0.5) / 16 * at["width"], at["y"] + 0.9 * at["height"])
    expect(page.locator(".panel .outline").first).to_have_attribute("d", re.compile("M15 14v1"))
    assert results.foreground(bare).sum() == 8 * 12 + 5

    go_to(page, "Study")
    expect(page.get_by_text("3 photos, 3 with a foreground")).to_be_visible()
    click(page, "Edit")
    expect(card(page, "student")).to_contain_text("Size: 32 px")
    saved = (tmp_path / "mine" / "study.toml").read_text("utf-8")
    card(page, "student").get_by_text("Architecture and input").click()
    enter(page, size := card(page, "student").get_by_label("Input size"), 64)
    press(page, "Save")
    expect(alerts.first).to_contain_text("Not saved, and nothing you entered is lost. student:")
    expect(size).to_have_value("64")
    assert (tmp_path / "mine" / "study.toml").read_text("utf-8") == saved

    enter(page, size, 32)
    card(page, "baseline").get_by_role("button", name="Rename").click()
    enter(page, page.get_by_label("New name"), "labels only")
    expect(card(page, "labels only")).to_be_visible()
    card(page, "teacher").get_by_role("button", name="Remove", exact=True).click()
    expect(card(page, "teacher")).to_have_count(0)
    edit(tmp_path / "mine" / "study.toml", "My first", "From another tab")
    press(page, "Save")
    expect(alerts.filter(has_text="changed elsewhere")).to_be_visible()
    assert read_manifest(tmp_path / "mine").title == "From another tab"
    press(page, "Overwrite it with mine")
    expect(page.get_by_role("table", name="Networks")).to_contain_text("labels only")
    networks = read_manifest(tmp_path / "mine").networks
    assert list(networks) == ["student", "labels only"]
    assert networks["student"].baseline == "labels only"


def pets(folder):
    save(picture(), folder / "images" / "cat_1.jpg")
    save(np.where(left_half(), 1, 2).astype(np.uint8), folder / "annotations/trimaps/cat_1.png")
    save("cat_1 1 1 1", folder / "annotations" / "list.txt")
    return folder


def test_uploads_are_read_as_typed_folders_are_and_outlive_a_reload(demo, factory, page, tmp_path):
    for seed, name in enumerate(["cats/1.jpg", "birds/1.jpg", "birds/2.jpg", "more/1.jpg"]):
        save(picture(seed=seed), tmp_path / name)
    save(left_half(), tmp_path / "birds" / "1_mask.png")
    grey = save(picture(seed=5).convert("L"), tmp_path / "grey.png")
    masks = [save(~left_half(), tmp_path / "drawn" / name) for name in ("2.png", "grey.png")]
    runs = {  # which start from the same weights
        name: [
            save(tiny(step * n).state_dict(), tmp_path / name / f"epoch_{n}.pt") for n in range(5)
        ]
        for name, step in (("first", 1), ("second", 7))
    }
    page.set_viewport_size({"width": 1280, "height": 2400})
    page.goto(f"{demo}/study?tab=New+study")
    upload(page, page, tmp_path / "cats")
    upload(page, page, tmp_path / "birds")
    expect(page.get_by_text("3 photos, 1 with a foreground, 2 classes")).to_be_visible()
    upload(page, page, grey)
    upload(page, page, *masks)
    expect(page.get_by_role("alert")).to_contain_text("these uploads: 2.png, grey.png")
    press(page, "Their masks")
    expect(page.get_by_text("4 photos, 3 with a foreground")).to_be_visible()
    page.get_by_role("button", name="Remove birds/1_mask.png").click()
    expect(page.get_by_text("4 photos, 2 with a foreground")).to_be_visible()

    upload(page, card(page, "student"), *runs["first"][:3])
    give_architecture(page, "student", factory)
    upload(page, card(page, "student"), *runs["second"])
    expect(page.get_by_role("alert").first).to_contain_text("A second epoch_1.pt")
    press(page, "Yes, add a network")
    enter(page, page.get_by_label("Save in"), study := tmp_path / "uploaded")
    settle(page)
    page.reload()
    expect(card(page, "student")).to_contain_text("3 checkpoints, epochs 0 to 2")
    expect(card(page, "student-2")).to_contain_text("5 checkpoints, epochs 0 to 4")
    press(page, "Save")
    expect(page.get_by_role("table", name="Networks")).to_contain_text("student-2")

    click(page, "Edit")
    upload(page, page, tmp_path / "birds" / "1.jpg", tmp_path / "birds" / "2.jpg")
    expect(page.get_by_text("Here already, and so not added: 1.jpg, 2.jpg")).to_be_visible()
    upload(page, page, tmp_path / "more" / "1.jpg")
    press(page, "More photos")
    upload(page, card(page, "student"), *runs["first"][2:4])
    expect(card(page, "student")).to_contain_text("4 checkpoints, epochs 0 to 3")
    press(page, "Save")
    expect(page.get_by_text("5 photos, 2 with a foreground, 2 classes. 0 of")).to_be_visible()
    saved = Study(study)
    assert {p.name: (p.label, p.region is not None) for p in saved.scope().photos} == {
        "1 (2)": (None, False),
        "birds/1": ("birds", False),
        "birds/2": ("birds", True),
        "cats/1": ("cats", False),
        "grey": (None, True),
    }
    for name, run in (("student", runs["first"][:4]), ("student-2", runs["second"])):
        stored = [checkpoint.path.read_bytes() for checkpoint in saved.networks[name].series]
        assert stored == [path.read_bytes() for path in run]


def test_an_edited_study_keeps_what_was_entered_and_marked_and_finds_the_rest_anew(
    demo, factory, page, study, tmp_path
):
    edit(manifest := study / "study.toml", "net.py:make", factory)
    edit(
        manifest,
        '"student"\nlayers',
        '"student"\nepochs = [0, 1]\nteacher_layers = ["feature"]\nlayers',
    )
    edit(
        manifest,
        'folder = "photos"',
        'folder = "photos"\nlayout = "folder"\noutputs_only = ["rest"]',
    )
    save(picture(seed=4), study / "rest" / "three.png")
    marked = np.zeros((48, 64), bool)
    marked[:, :16] = True
    (opened := Study(study)).foregrounds.edit(opened.scope().photos.named["one"], marked)
    noted = {"input_size": (3, 40, 40), "mean": (0.1,) * 3, "std": (0.2,) * 3, "crop_pct": 1.0}
    weights = {
        "state_dict": small_resnet(3).state_dict(),
        "args": noted | {"interpolation": "bilinear"},
    }
    for n in range(3):
        save(weights, tmp_path / "run" / f"epoch_{n}.pt")
    page.set_viewport_size({"width": 1280, "height": 2400})
    page.goto(f"{demo}/study?tab=Open+another")
    enter(page, page.get_by_label("The folder that holds"), study)

    with FileLock(study / ".measuring-0.lock"):  # so that measuring the old grain never ends
        page.get_by_role("button", name=re.compile(r"Measure \d+ maps")).click()
        expect(page.get_by_text("Measuring:")).to_be_visible()
        click(page, "Edit")
        expect(card(page, "baseline")).to_contain_text("Size: 32 px")
        click(page, "Layout, split and sample")
        student, photos = card(page, "student"), page.get_by_label("Photos: a folder")
        student.get_by_text("Architecture and input").click()
        enter(page, student.get_by_label("Standard deviation"), "0.3 0.3 0.3")
        enter(page, page.get_by_label("Crop"), 1)
        enter(page, page.get_by_role("spinbutton", name="Grain"), 0.3)

        browser = page.context.new_cdp_session(page)
        browser.send("Emulation.setCPUThrottlingRate", {"rate": 4})
        source = student.get_by_label("Checkpoints, or a pretrained model")
        settle(page)
        for box, path in ((photos, pets(tmp_path / "pets")), (source, tmp_path / "run")):
            box.fill(str(path))  # the second is sent before the page has followed the first
            box.press("Enter")
        expect(student).to_contain_text("Size: 40 px (from the checkpoint)")
        expect(student).to_contain_text("mean 0.1, 0.1, 0.1 and std 0.3, 0.3, 0.3")
        expect(page.get_by_text("in the pets layout")).to_be_visible()
        browser.send("Emulation.setCPUThrottlingRate", {"rate": 1})
        enter(page, photos, study / "photos")

        press(page, "Remove")
        expect(card(page, "teacher")).to_have_count(0)
        page.get_by_label("Add a network").fill("other")
        page.get_by_label("Add a network").press("Enter")
        upload(page, card(page, "other"), save(weights, tmp_path / "optimized_model.pth"))
        expect(card(page, "other")).to_contain_text("one checkpoint, optimized_model.pth")
        press(page, "Save")
        expect(page.get_by_text("teacher_layers of student was taken out")).to_be_visible()
        expect(page.get_by_text("14 of 14 maps with grain 0.3 are stored")).to_be_visible()
    saved = Study(study)
    spec = saved.manifest.networks["student"]
    assert (spec.size, spec.std, spec.epochs) == (40, (0.3, 0.3, 0.3), None)
    assert saved.manifest.images.outputs_only == ("rest",)
    cells = saved.foregrounds.cells(saved.scope().photos.named["one"])
    assert cells.sum(axis=0).tolist() == 8 * [16] + 8 * [0]


def test_uploads_go_when_the_server_is_told_to_stop(page, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with serving(["kdviz", "app"], tmp_path / "home", TMPDIR=str(scratch)) as server:
        page.goto(f"{server.address}/study?tab=New+study")
        upload(page, page, save(picture(), tmp_path / "a.jpg"))
        expect(page.get_by_text("1 photo, 0 with")).to_be_visible()
        assert list(scratch.glob("kdviz-*/*/*/a.jpg"))
        page.goto("about:blank")
        os.kill(server.process, signal.SIGTERM)
        os.waitid(os.P_PID, server.process, os.WEXITED | os.WNOWAIT)
    assert not list(scratch.glob("kdviz-*"))


def assert_nothing_is_served(address):
    """Ask for each kind of route with no token, and with a mistyped one."""
    direct = build_opener(ProxyHandler({}))
    routes = ("", "compare", "favicon.png", "media/a.png", "_stcore/health", "_stcore/metrics")
    for query in ("", "?token=", "?token=%C3%A9", f"?token={'0' * 32}"):
        asked = [Request(f"{address}/{route}{query}") for route in routes]
        for request in (*asked, Request(f"{address}/_stcore/upload_file/a/b{query}", method="PUT")):
            with pytest.raises(HTTPError, match="403") as refused:
                direct.open(request)
            assert b"whole link" in refused.value.read()
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"{address.replace('http', 'ws')}/_stcore/stream{query}", proxy=None)


def test_visitors_browse_and_upload_but_read_no_folder_and_change_nothing(page, study, tmp_path):
    measured(study)
    save("no picture", study / "photos" / "zebra.png")
    kdviz.open_study(study).findings()
    before = {path: path.read_bytes() for path in study.rglob("*") if path.is_file()}
    command = ["kdviz", "app", study, "--allow-code", "--share", "--address", "127.0.0.1"]
    with serving(command, tmp_path / "home") as server:
        assert_nothing_is_served(server.address)
        stream = server.link.replace("http", "ws").replace("/?", "/_stcore/stream?")
        with connect(stream, proxy=None) as socket:
            assert socket.response.status_code == 101
        assert page.goto(server.address).status == 403
        page.goto(server.link)
        go_to(page, "Compare")
        page.reload()
        expect(page.locator(".n-fg")).to_have_count(3)
        assert "token" not in page.url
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
        upload_photo(page, save(picture(seed=9), tmp_path / "my.png"))
        expect(page.get_by_role("heading", name="my.png")).to_be_visible()
        drag_box(page, 0.1, 0.1, 0.6, 0.6)
        expect(page.locator(".n-fg")).to_have_count(3)
        assert str(tmp_path) not in page.content()
    assert before == {path: path.read_bytes() for path in study.rglob("*") if path.is_file()}
