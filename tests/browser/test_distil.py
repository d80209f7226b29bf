"""The Distil page, on a machine with no network."""

import re

from playwright.sync_api import expect
from serving import settle

from .looking import charts_drawn, choose, press


def test_four_scenes_each_in_view_lead_into_the_lesson(demo, page):
    def go_on(result):
        settle(page)
        page.get_by_role("button", name="Next:").click()
        expect(result).to_be_in_viewport(ratio=1)
        expect(page.locator(".kdviz-task")).to_be_in_viewport(ratio=1)

    page.goto(f"{demo}/distil")
    said = page.get_by_text("The label says only")
    expect(said).to_contain_text(re.compile(r"shirt\. .*coat \(13%\).*least like boot"))
    expect(said).to_be_in_viewport(ratio=1)
    slider = page.get_by_role("slider", name="Temperature")
    slider.hover(position={"x": 2, "y": 8})
    page.mouse.down()
    expect(said).to_contain_text("coat (1.5%)")  # before the drag has ended
    page.mouse.up()
    expect(page).to_have_url(re.compile("softened=1"))
    press(page, "sneaker")
    expect(said).to_contain_text("only sneaker")

    go_on(page.get_by_text("After 750 steps"))
    (first,) = charts_drawn(page, 1)
    expect(page.locator(".js-plotly-plot")).to_be_in_viewport(ratio=1)
    assert first["teacher"][-1] > first["student"][-1] > first["baseline"][-1] > 0.7
    press(page, "Race again")
    expect(page.get_by_text("In 2 races with these settings")).to_be_visible()
    (second,) = charts_drawn(page, 1)
    assert second["earlier student"] == first["student"] != second["student"]

    go_on(page.get_by_text(re.compile(r"T-shirt. The student gets [45]\d% .* baseline 0%")))
    expect(page.locator(".js-plotly-plot")).to_be_in_viewport(ratio=1)
    choose(page, "The class taken away", "trousers")
    expect(page.get_by_text(re.compile("trousers. The student gets 0%"))).to_be_visible()

    go_on(page.get_by_text("the student's feature is"))
    expect(page.get_by_role("img", name="entropy map")).to_have_count(3)
    go_on(page.get_by_role("heading", name="What does a network keep?"))
