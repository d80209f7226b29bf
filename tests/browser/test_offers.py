"""Pages offer only what can be done, and keep a visitor's last uploads."""

import re
import shutil

from making import kdviz_command, make_study, measured, picture, save
from playwright.sync_api import expect
from serving import serving, settle

from .looking import choose, click, drag_box, panel, upload_photo


def no_dead_end(page):
    settle(page)
    expect(page.get_by_role("button", name="Try again")).to_have_count(0)
    expect(page.get_by_text("no file at")).to_have_count(0)


def test_a_seed_without_checkpoints_offers_what_is_stored(demo, page):
    page.goto(f"{demo}/compare?run=3&photo=dog")
    expect(panel(page, "student-seed3").locator(".n-fg")).to_be_visible()
    expect(page.get_by_text(re.compile("Not offered: .*Grad-CAM"))).to_be_visible()
    expect(page.get_by_role("radio", name="Grad-CAM")).to_have_count(0)
    click(page, "As published")
    expect(panel(page, "student").locator(".n-fg")).to_be_visible()
    expect(page.get_by_text(re.compile("Not offered: student-seed1"))).to_be_visible()
    no_dead_end(page)

    page.goto(f"{demo}/training?run=3&grain=As+published")
    expect(page.get_by_text(re.compile("Not offered: student-seed1"))).to_be_visible()
    expect(page.get_by_text(re.compile("not every epoch has a map as published"))).to_be_visible()
    expect(page.get_by_text("mark the object")).to_have_count(0)
    page.goto(f"{demo}/training?study=shortcut&grain=As+published")
    expect(page.get_by_role("status")).to_contain_text("earlier checkpoints are not here")


def test_two_uploads_of_one_name_both_stay_and_a_reload_opens_no_editor(demo, page, tmp_path):
    page.goto(f"{demo}/compare?run=3&networks=student-seed3")
    upload_photo(page, save(picture(), tmp_path / "a" / "image.png"))
    expect(page.get_by_role("heading", name="image.png", exact=True)).to_be_visible()
    drag_box(page, 0.3, 0.3, 0.7, 0.7)
    expect(count := panel(page, "student").locator(".n-fg b")).to_be_visible()
    expect(panel(page, "student").get_by_text("map error")).to_be_visible()
    expect(page.get_by_text("no file at")).to_have_count(0)
    before = count.inner_text()
    upload_photo(page, save(picture(seed=1), tmp_path / "b" / "image.png"))
    expect(page.get_by_role("heading", name="image.png (2)")).to_be_visible()
    settle(page)
    page.get_by_role("combobox", name="Photo").fill("image.png")
    page.get_by_role("option", name="image.png", exact=True).click()
    expect(count).to_have_text(before)

    page.goto(f"{demo}/compare?photo=image.png,+uploaded&mark=true&networks=student")
    expect(page.get_by_role("alert")).to_contain_text("which is not here")
    expect(panel(page, "student")).to_be_visible()
    expect(page.get_by_role("img", name="to mark the object")).to_have_count(0)


def test_the_maps_of_any_measured_grain_can_be_chosen(page, tmp_path):
    measured(folder := make_study(tmp_path / "study"))
    assert kdviz_command("measure", folder, "--allow-code", "--grain", 0.25).code == 0
    shutil.rmtree(folder / "student")
    with serving(["kdviz", "app", folder], tmp_path / "home") as server:
        page.goto(f"{server.address}/compare")
        click(page, "Grain 0.25")
        expect(page.get_by_text("grain 0.25").last).to_be_visible()
        expect(panel(page, "student").get_by_text("map error")).to_be_visible()
        choose(page, "Side by side", "grain")
        expect(panel(page, "with grain 0.25")).to_be_visible()
        no_dead_end(page)
