"""The Learn and Batch norm pages."""

import re

import pytest
from playwright.sync_api import expect
from serving import settle

import kdviz
from kdviz.files.paths import DEMO

from .looking import charts_drawn, concepts, drag_box


def test_the_lesson_from_first_step_to_last(demo, page):
    def go_on(title):
        settle(page)
        page.get_by_role("button", name="Next:").click()
        expect(page.get_by_role("heading", name=title)).to_be_visible()

    page.goto(f"{demo}/learn?photo=dog")
    expect(page.get_by_text("Noise on these 36 cells")).to_be_visible()
    (feature,) = charts_drawn(page, 1)
    assert len(feature["clean"]) == 48 and feature["clean"] != feature["with noise"]
    drag_box(page, 0.02, 0.02, 0.24, 0.12)
    expect(page.get_by_text("Noise on these 8 cells")).to_be_visible()
    expect(page).to_have_url(re.compile("region=0-0-4-2"))
    page.get_by_text("The equation").click()
    expect(page.locator(".katex-display")).to_be_visible()

    go_on("Let the noise grow")
    colours = "cells => new Set(cells.map(cell => cell.getAttribute('fill'))).size"
    expect(page.locator(".now")).to_have_text("step 0")
    assert page.locator(".cells rect").evaluate_all(colours) == 1
    page.get_by_role("slider", name="step").press("End")
    assert page.locator(".cells rect").evaluate_all(colours) > 50

    go_on("Count what stands out")
    found = concepts("student", "dog")[1]
    expect(page.get_by_text(f"the student has {found.n_fg + found.n_bg} concepts")).to_be_visible()
    _, student, baseline = kdviz.open_study(DEMO).findings()["pairs"]
    for number, (name, digits) in enumerate({"n_fg": 1, "d_mean": 2, "rho": 2}.items(), start=1):
        go_on(f"Hypothesis {number}")
        words = f"student's {student[name]:.{digits}f} is .* baseline's {baseline[name]:.{digits}f}"
        expect(page.get_by_text(re.compile(words))).to_be_visible()
    expect(page.get_by_role("img", name="Detours of baseline")).to_be_visible()


def test_batch_norm_in_all_four_parts(demo, page):
    page.goto(f"{demo}/batch_norm?equation=4+Scale+and+shift&gamma=2.0&beta=-1.5&photos=3")
    expect(page.locator(".infolayer .annotation-text")).to_have_text("mean -1.50, spread ±2.00")
    (bars,) = charts_drawn(page, 1)
    assert sum(bars["y"]) == pytest.approx(3 * 32 * 32, rel=0.01)
    page.get_by_text("3 Normalise").click()
    expect(page.locator(".infolayer .annotation-text")).to_have_text("mean 0.00, spread ±1.00")

    page.get_by_text("A race").click()
    expect(
        page.get_by_text(re.compile("With batch norm it is right on .* after 300 steps"))
    ).to_be_visible()
    expect(page.locator(".heatmaplayer image")).to_have_count(2)
    page.get_by_text("Drift").click()
    expect(page.get_by_text("running mean travelled")).to_be_visible()
    means, deviations = charts_drawn(page, 2)
    assert (means["student"][0], deviations["baseline"][0], len(means["student"])) == (0, 1, 10)

    page.get_by_text("Train mode").click()
    expect(said := page.get_by_text("Train mode moves the student's map")).to_be_visible()
    moved, noise, again, _ = map(float, re.findall(r"\d\.\d\d", said.inner_text()))
    assert min(moved, again) > 1.5 * noise
    expect(page.get_by_role("img", name="The student's entropy map")).to_have_count(3)


def test_no_frame_shows_the_charts_of_two_parts_together(demo, page):
    page.goto(f"{demo}/batch_norm")
    charts_drawn(page, 1)
    page.evaluate("""() => {
      window.mixed = 0;
      const has = (words) => document.querySelector(".stMain").innerText.includes(words);
      const parts = ["This channel has m", "two spirals apart", "They drift without being learned"];
      new MutationObserver(() => (window.mixed += parts.filter(has).length > 1))
        .observe(document.body, { childList: true, subtree: true });
    }""")
    for part, words in [
        ("Drift", "mean travelled"),
        ("Four steps", "has m ="),
        ("A race", "300 steps"),
    ]:
        page.get_by_text(part, exact=True).click()
        expect(page.get_by_text(words)).to_be_visible()
        settle(page)
    assert page.evaluate("window.mixed") == 0
