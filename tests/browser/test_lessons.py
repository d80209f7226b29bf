"""The Learn and Batch norm pages."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from serving import settle

import kdviz
from kdviz.files.paths import DEMO, SHORTCUT
from kdviz.study.study import Study

from .looking import (
    EPOCHS,
    OPENING,
    cells_of,
    charts_drawn,
    click,
    concepts,
    drag_box,
    panel,
    press,
)


def test_the_lesson_from_first_step_to_last_with_each_result_in_view(demo, page):
    def go_on(title, result):
        settle(page)
        page.get_by_role("button", name="Next:").click()
        expect(page.get_by_role("heading", name=title)).to_be_visible()
        expect(result).to_be_in_viewport(ratio=1)
        expect(page.locator(".kdviz-task")).to_be_in_viewport(ratio=1)
        return result

    page.goto(f"{demo}/learn")
    expect(page.get_by_text(re.compile("these 16 cells.*keeps more"))).to_be_in_viewport()
    (feature,) = charts_drawn(page, 1)
    assert len(feature["clean"]) == 48 and feature["clean"] != feature["with noise"]
    drag_box(page, 0.02, 0.02, 0.24, 0.18)
    expect(page.get_by_text(re.compile("these 12 cells.*discards more"))).to_be_visible()
    expect(page).to_have_url(re.compile("region=0-0-4-3"))
    page.get_by_text("The equation").click()
    expect(page.locator(".katex-display")).to_be_visible()
    page.keyboard.press("Escape")

    go_on("Let the noise grow", page.get_by_text("the noise of the brightest"))
    colours = "cells => new Set(cells.map(cell => cell.getAttribute('fill'))).size"
    assert page.locator(".cells rect").evaluate_all(colours) == 1
    page.get_by_role("slider", name="step").press("End")
    assert page.locator(".cells rect").evaluate_all(colours) > 50

    scores = go_on("Smooth backgrounds", page.get_by_text("Guessing gives 50%")).inner_text()
    here, grainy_here, overall, grainy, _ = map(int, re.findall(r"(\d+)%", scores))
    assert here < grainy_here and overall < grainy
    n_fg = concepts("student", OPENING)[1].n_fg
    go_on("Count what stands out", page.get_by_text(f"has {n_fg} concepts on the animal"))
    rows = [r for r in kdviz.open_study(DEMO).findings()["networks"] if r["role"] == "student"]
    for number, (name, digits) in enumerate({"n_fg": 1, "d_mean": 2}.items(), start=1):
        table = go_on(
            f"Hypothesis {number}", page.get_by_role("table", name=f"Hypothesis {number}")
        )
        expect(table.locator("td").nth(1)).to_have_text(
            f"{np.mean([r[name] for r in rows]):.{digits}f}"
        )
    legend, plot = (
        page.locator(f".js-plotly-plot .{x}").first.bounding_box() for x in ("legend", "nsewdrag")
    )
    assert legend["y"] + legend["height"] <= plot["y"]

    go_on("Hypothesis 3", page.locator(".root .legend"))
    side = (board := page.locator(".stage .board").first).bounding_box()["width"] / 16
    board.click(position={"x": 5.5 * side, "y": 7.5 * side})
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".now")).to_have_text(f"epoch {EPOCHS[-1]}")
    expect(page.locator(".ring")).to_have_count(2)
    held = [concepts("student", OPENING, epoch=at)[1].foreground[7, 5] for at in range(len(EPOCHS))]
    expect(page.locator(".followed").first.locator(".held")).to_have_count(int(sum(held)))

    table = go_on("Catch a network", page.get_by_role("table", name="The tag"))
    click(page, "Wrong tag")
    expect(table.locator("tbody tr").first).to_contain_text("wrong tag")
    expect(panel(page, "baseline").locator(".prediction")).to_contain_text("✗")
    wrong = Study(SHORTCUT).scope(planted="wrong")
    tag = wrong.alteration.cells(wrong.photos.named[Study(SHORTCUT).manifest.opening.photo])
    assert cells_of(panel(page, "student").locator("path.off"))[tag].all()
    expect(page.get_by_text("This photo was chosen")).to_be_in_viewport()
    expect(panel(page, "teacher").locator(".prediction")).to_contain_text("✓")

    card = go_on("Find the cheat", page.locator(".kdviz-part-cards section").first)
    expect(card).to_contain_text("the tag")


def test_a_mask_of_everything_is_explained(demo, page):
    page.goto(f"{demo}/compare?photo=hedgehog&mark=true")
    drag_box(page, 0.015, 0.015, 0.985, 0.985)
    expect(page.get_by_text("no background to compare")).to_be_visible()
    for step, title in (("4+Concepts", "Count what"), ("7+Detours", "Hypothesis 3")):
        page.goto(f"{demo}/learn?photo=hedgehog&step={step}")
        expect(page.get_by_role("heading", name=title)).to_be_visible()
        expect(page.get_by_role("status")).to_contain_text("no background to compare")
    page.goto(f"{demo}/compare?photo=hedgehog&mark=true")
    press(page, "Undo all edits")
    expect(page.locator(".n-fg")).to_have_count(3)


def test_batch_norm_in_all_four_parts(demo, page):
    page.goto(f"{demo}/batch_norm?equation=4+Scale+and+shift&gamma=2.0&beta=-1.5&photos=3")
    label = page.locator(".infolayer .annotation-text")
    expect(label).to_have_text(["mean -1.50, spread ±2.00"])
    (bars,) = charts_drawn(page, 1)
    assert sum(bars["y"]) == pytest.approx(3 * 4 * 4, abs=1)
    click(page, "3 Normalise")
    expect(label).to_have_text(["mean 0.00, spread ±1.00"])
    click(page, "2 Variance")
    expect(page.get_by_text("The variance v is")).to_be_visible()
    settle(page)
    before = [float(n) for n in re.findall(r"-?[\d.]+\d", label.text_content())]
    click(page, "4 Scale and shift")
    page.get_by_role("slider", name="guard").press("End")
    expect(page).to_have_url(re.compile("epsilon=10"))
    press(page, "Undo the layer")
    expect(page).not_to_have_url(re.compile("gamma=2(.0)?&"))
    settle(page)
    after = [float(n) for n in re.findall(r"-?[\d.]+\d", label.text_content())]
    assert after == pytest.approx(before, abs=0.02)
    assert float(page.get_by_role("slider", name="shift").input_value()) == pytest.approx(
        before[0], abs=0.02
    )

    click(page, "A race")
    expect(
        said := page.get_by_text(re.compile("With batch norm .* after 300 steps"))
    ).to_be_visible()
    expect(page.locator(".heatmaplayer image")).to_have_count(2)
    settle(page)
    first = said.inner_text()
    press(page, "Race again")
    expect(said).not_to_have_text(first)
    click(page, "Drift")
    expect(page.get_by_text("running mean travelled")).to_be_visible()
    means, deviations = charts_drawn(page, 2)
    assert (means["student"][0], deviations["baseline"][0], len(means["student"])) == (
        0,
        1,
        len(EPOCHS),
    )

    click(page, "Train mode")
    expect(said := page.get_by_text("Train mode moves the student's map")).to_be_visible()
    moved, noise, *_ = map(float, re.findall(r"\d\.\d\d", said.inner_text()))
    assert moved > 1.5 * noise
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
        ("Drift", "They drift without"),
        ("Four steps", "has m ="),
        ("A race", "two spirals apart"),
    ]:
        page.get_by_text(part, exact=True).click()
        expect(page.get_by_text(words)).to_be_visible()
        settle(page)
    assert page.evaluate("window.mixed") == 0
