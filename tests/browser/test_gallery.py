"""The Gallery, and what holds on every page."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from serving import settle

import kdviz
from kdviz.files.paths import DEMO, SHORTCUT
from kdviz.study.study import Study

from .looking import SHOWN, cells_of, choose, click, concepts, shown_rows


def test_sort_filter_turn_and_open(demo, page):
    results = kdviz.open_study(DEMO)
    names = page.locator(".card .title b")
    page.goto(demo)
    expect(names).to_have_text(SHOWN[:12])
    expect(page.locator(".tile")).to_have_count(36)
    expect(page.get_by_text("This page counts 97 photos, and can show 20")).to_be_in_viewport()
    drawn = page.get_by_role("img", name="Concepts of baseline on cow", exact=True)
    assert np.array_equal(
        cells_of(drawn.locator("path.off")), concepts("baseline", "cow")[1].background
    )
    page.get_by_role("button", name="Next page").click()
    expect(names).to_have_text(SHOWN[12:])

    choose(page, "Sort by", "N_fg")
    highest = sorted(results.curves("student").n_fg[shown_rows(), -1], reverse=True)
    expect(page.locator(".tile:nth-child(2) .n-fg")).to_have_text(
        [f"{n:.0f}" for n in highest[:12]]
    )
    choose(page, "Network", "student")
    expect(page.locator(".tile")).to_have_count(12)
    page.get_by_text("right", exact=True).click()
    expect(page.locator(".guess", has_not_text="✓")).to_have_count(0)
    shown = names.all_inner_texts()
    page.reload()
    expect(names).to_have_text(shown)

    page.locator(".card").nth(1).click()
    expect(page.get_by_role("heading", name=shown[1], exact=True)).to_be_visible()
    expect(page).to_have_url(re.compile(f"/compare.*photo={shown[1]}"))


def test_the_other_demo_is_one_click_away_and_follows_its_tag(demo, page):
    page.goto(demo)
    page.get_by_role("button", name="A network that cheats").click()
    expect(page.get_by_role("heading", name="Do they look at the tag?")).to_be_visible()
    settle(page)  # the first demo has this photo and its prediction too
    dog = page.locator(".card", has=page.get_by_role("img", name="baseline on dog"))
    expect(dog.locator(".guess").last).to_have_text("✓ dog")
    right, wrong, _ = (
        one.alteration.tag(one.photos.named["dog"]) for one in Study(SHORTCUT).scopes()
    )
    assert cells_of(dog.locator("path.off").last)[right.cells()].all()
    click(page, "Wrong tag")
    expect(dog.locator(".guess").last).to_have_text(f"✗ {wrong.label}")
    expect(dog.locator(".guess").first).to_have_text("✓ dog")
    dog.click()
    expect(page).to_have_url(re.compile("compare.*study=shortcut.*tag=wrong.*photo=dog"))


def test_the_cards_follow_b_during_the_drag_and_their_order_afterwards(demo, page):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    page.goto(f"{demo}/?only=student&sort=N_fg,+concepts+on+the+object")
    expect(counts := page.locator(".n-fg")).to_have_count(12)
    settle(page)
    before, names = len(sent), page.locator(".card .title b").all_inner_texts()
    (slider := page.get_by_role("slider", name="b", exact=True)).hover()
    page.mouse.down()
    b = float(slider.input_value())
    found = [concepts("student", name, b)[1] for name in names[:3]]
    assert b > 0.4 and counts.all_inner_texts()[:3] == [str(one.n_fg) for one in found]
    assert np.array_equal(cells_of(page.locator(".tile path.on").first), found[0].foreground)
    assert len(sent) == before
    page.mouse.up()
    expect(page).to_have_url(re.compile(f"b={b}"))
    every = kdviz.open_study(DEMO).curves("student", b=b).n_fg
    highest = sorted(every[shown_rows(), -1], reverse=True)
    expect(counts).to_have_text([f"{n:.0f}" for n in highest[:12]])


def test_a_filter_that_leaves_nothing_says_so(demo, page):
    page.goto(f"{demo}/?class=dog&prediction=wrong&only=teacher")
    expect(page.get_by_text("Widen the filters")).to_be_visible()


@pytest.mark.parametrize("path", ["", "compare", "training"])
def test_on_a_phone_in_the_dark_every_picture_fits_and_has_its_words(demo, page, path):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{demo}/{path}")
    expect((boards := page.locator(".board")).first).to_be_visible()
    expect(page.locator(".root").first).to_have_css("color", "rgb(237, 240, 245)")
    script = "all => all.map(b => [b.getBoundingClientRect().right, b.ariaLabel])"
    assert all(right <= 390 and words for right, words in boards.evaluate_all(script))
