"""The Compare page."""

import re
import shutil

import numpy as np
from making import save
from PIL import Image
from playwright.sync_api import expect
from serving import settle

import kdviz
from kdviz.files.paths import DEMO

from .looking import (
    EPOCHS,
    OPENING,
    cells_of,
    choose,
    click,
    concepts,
    downloaded,
    drag_box,
    go_to,
    panel,
    press,
    upload_photo,
)


def test_overlays_show_and_follow_b_during_the_drag(demo, page):
    page.goto(f"{demo}/compare?photo=sheep")

    def check(b):
        for name in ("teacher", "student", "baseline"):
            found = concepts(name, "sheep", b)[1]
            expect(panel(page, name).locator(".n-fg b")).to_have_text(str(found.n_fg))
            expect(panel(page, name).locator(".n-bg b")).to_have_text(str(found.n_bg))
            assert np.array_equal(cells_of(panel(page, name).locator("path.on")), found.foreground)

    check(0.2)
    slider = page.get_by_role("slider", name="b", exact=True)
    slider.hover()
    page.mouse.down()
    b = float(slider.input_value())
    assert b > 0.4
    check(b)
    page.mouse.up()
    expect(page).to_have_url(re.compile(f"b={b:g}"))
    go_to(page, "Training")
    expect(page).to_have_url(re.compile(f"training.*b={b:g}"))


def test_the_map_and_the_object_follow_an_alteration(demo, page):
    page.goto(f"{demo}/compare?photo=dog&networks=student&alter=Mirror")
    expect(panel(page, "student").locator(".prediction")).to_contain_text("✓ dog")
    expect(page.get_by_role("button", name="Download as PNG")).to_be_enabled()
    on, before = cells_of(panel(page, "student").locator("path.on")), concepts("student", "dog")[1]
    assert not (on & ~kdviz.open_study(DEMO).foreground("dog")[:, ::-1]).any()
    assert (on & before.foreground[:, ::-1]).sum() > 0.7 * before.n_fg


def test_epochs_side_by_side_and_a_hover_in_every_panel(demo, page):
    page.goto(f"{demo}/compare?photo=dog&across=epochs&of=baseline&epochs=3&epochs=24&show=entropy")
    expect(page.locator(".panel h2")).to_have_text(["epoch 3", "epoch 24"])
    board = page.locator(".stage .heat").first
    side = board.bounding_box()["width"] / 16
    board.hover(position={"x": 3.5 * side, "y": 9.5 * side})
    values = [concepts("baseline", "dog", epoch=epoch)[0][9, 3] for epoch in (EPOCHS.index(3), -1)]
    expect(page.locator(".reading")).to_have_text([f"this cell: −{-h:.2f} nats" for h in values])
    assert [np.argwhere(cells_of(c)).tolist() for c in page.locator(".cursor").all()] == [
        [[9, 3]]
    ] * 4


def test_difference_overlap_look_and_download(demo, page):
    (ours, student), (theirs, _), (_, teacher) = (
        concepts(name, "dog") for name in ("student", "baseline", "teacher")
    )
    page.goto(f"{demo}/compare?photo=dog&show=difference&opacity=0.5&outline=false")
    expect(page.locator(".rms b")).to_have_text(f"{np.sqrt(np.mean((ours - theirs) ** 2)):.2f}")
    expect(panel(page, "difference").locator(".cells")).to_have_attribute("opacity", "0.5")
    expect(page.locator(".outline")).to_have_count(0)
    expect(page.locator(".legend").get_by_text("object", exact=True)).to_have_count(0)
    choose(page, "against", "teacher")
    ends = page.locator(".key", has_text="teacher keeps more").locator("rect")
    expect(ends.last).to_have_attribute("fill", "rgb(113,45,102)")  # the teacher's colour

    page.get_by_text("overlap", exact=True).click()
    has, taught = (c.foreground | c.background for c in (student, teacher))
    overlap = panel(page, "overlap")
    expect(overlap.locator(".prediction")).to_have_text(
        f"{(has & taught).sum() / (has | taught).sum():.2f}"
    )
    for kind, cells in {
        "shared": has & taught,
        "missed": ~has & taught,
        "added": has & ~taught,
    }.items():
        assert np.array_equal(cells_of(overlap.locator(f"path.{kind}")), cells)

    vector = downloaded(page, "Download as SVG").read_text("utf-8")
    assert all(
        words in vector for words in (">missed<", "b = 0.20 nats", "fast solver", "epoch 24")
    )
    page.get_by_role("button", name="Style").click()
    page.get_by_text("Smooth, not cells").click()
    expect(page.locator(".smooth")).to_have_count(4)
    page.keyboard.press("Escape")
    with Image.open(downloaded(page, "Download as PNG")) as figure:
        assert (
            figure.width > 3600 and np.asarray(figure.convert("L"))[300:1300, 100:1200].std() > 10
        )


def test_a_layer_that_is_not_stored_sharpens_in_place_and_can_be_tightened(demo, page):
    page.goto(f"{demo}/compare?photo=owl&across=layers&layers=backbone.layer1&epoch=12")
    reading = page.locator(".reading")
    expect(reading).to_contain_text("map error")
    expect(panel(page, "backbone.layer1")).to_contain_text("student · epoch 12")
    usual = reading.inner_text()
    page.get_by_text("Tighter error").click()
    expect(
        page.locator(".stage", has=page.locator(".sharpening")).locator("path.on")
    ).to_be_attached()
    expect(reading).to_contain_text("map error")
    assert reading.inner_text() < usual


def test_an_upload_gets_its_maps_even_without_the_teachers_backbone(demo, page, context, tmp_path):
    page.goto(f"{demo}/compare")
    upload_photo(page, save("no picture", tmp_path / "bad.png"))
    expect(page.get_by_role("alert")).to_contain_text("Cannot read bad.png")
    expect(page.get_by_test_id("stPopoverBody")).to_have_count(0)
    upload_photo(page, shutil.copy(DEMO / "photos" / "cow.jpg", tmp_path / "my _cow_ [1].jpg"))
    expect(page.get_by_role("heading", name="my _cow_ [1].jpg")).to_be_visible()
    expect(page.get_by_role("combobox", name="Photo")).to_have_value("my _cow_ [1].jpg")
    drag_box(page, 0.15, 0.3, 0.9, 0.9)
    for name in ("student", "baseline"):
        expect(panel(page, name).locator(".n-fg b")).to_have_text(re.compile(r"[1-9]\d*"))
    expect(panel(page, "teacher")).to_contain_text("Cannot download")
    assert "Cannot download" in downloaded(page, "Download as SVG").read_text("utf-8")

    guess = panel(page, "student").locator(".prediction")
    unaltered = guess.text_content()
    click(page, "Object painted out")
    expect(panel(page, "student")).to_contain_text(f"unaltered: {unaltered}")
    expect(guess).to_have_text(re.compile(f"^(?!{re.escape(unaltered)}$).+%$"))
    click(page, "As it is")
    expect(guess).to_have_text(unaltered)

    visitor = context.new_page()
    visitor.goto(page.url)
    expect(visitor.get_by_role("heading", name=OPENING, exact=True)).to_be_visible()
    expect(visitor.get_by_role("alert")).to_contain_text("uploaded”, which is not here")
    visitor.close()

    shown = page.get_by_role("img", name="to mark the object on").locator("image").first
    whole = shown.get_attribute("href")
    press(page, "Crop to the object")
    expect(shown).not_to_have_attribute("href", whole)
    press(page, "Undo all edits")
    expect(shown).to_have_attribute("href", whole)
    choose(page, "Photo", "dog")
    expect(page.get_by_role("heading", name="dog")).to_be_visible()
    expect(shown).to_have_count(0)


def test_the_grain_switch_is_in_the_address_and_both_kinds_stand_side_by_side(demo, page):
    def counts(grain):
        return str(concepts("student", "kingfisher", grain=grain)[1].n_fg)

    assert counts(0) != counts(0.5)
    page.goto(f"{demo}/compare?photo=kingfisher")
    expect(panel(page, "student").locator("path.unsure")).to_have_attribute("d", re.compile("M"))
    click(page, "As published")
    expect(panel(page, "student").locator(".n-fg b")).to_have_text(counts(0))
    expect(page).to_have_url(re.compile(r"grain=As\+published"))

    choose(page, "Side by side", "grain")
    expect(panel(page, "with grain 0.5").locator(".n-fg b")).to_have_text(counts(0.5))
    expect(panel(page, "as published").locator(".n-fg b")).to_have_text(counts(0))

    go_to(page, "Findings")
    findings = kdviz.open_study(DEMO).findings(grain=0)
    expect(page.get_by_text(findings["trust"])).to_be_visible()
    expect(page.get_by_role("alert")).to_have_text([findings["verdicts"][0]["warning"]])
    expect(page).to_have_url(re.compile(r"findings\?grain=As\+published$"))


def test_grad_cam_and_paint_it_out(demo, page):
    page.goto(f"{demo}/compare?photo=dog&grain=With+grain&show=Grad-CAM")
    expect(page.get_by_role("img", name="Grad-CAM of")).to_have_count(2)
    expect(page.get_by_role("alert").filter(has_text="Cannot download")).to_have_count(1)
    click(page, "Paint it out")
    expect(panel(page, "student").locator(".moved b")).to_have_text([re.compile(r"\d%")] * 2)
    assert "painted out" in downloaded(page, "Download as SVG").read_text("utf-8")

    page.set_viewport_size({"width": 360, "height": 740})
    settle(page)
    boxes = [
        (one.bounding_box(), one.locator("h2").inner_text()) for one in page.locator(".panel").all()
    ]
    assert len({box["x"] for box, _ in boxes}) == 1
    downwards = [name for _, name in sorted(boxes, key=lambda one: one[0]["y"])]
    assert downwards == ["teacher"] * 2 + ["student"] * 2 + ["baseline"] * 2


def test_the_chosen_seed_is_shown_across_layers_and_a_figure_names_its_noise_seed(demo, page):
    page.goto(f"{demo}/compare?run=3&across=epochs")
    expect(page.locator(".stage")).to_have_count(3)
    figure = downloaded(page, "SVG").read_text("utf-8")
    assert "student-seed3" in figure and "noise seed 0" in figure
