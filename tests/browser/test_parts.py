"""The Parts page, and parts on Compare."""

import numpy as np
from playwright.sync_api import expect
from serving import settle

import kdviz
from kdviz.files.paths import SHORTCUT
from kdviz.study.parts import found_parts
from kdviz.study.study import Study

from .looking import cells_of, click, panel


def test_from_the_tag_to_its_photo_with_a_name_given_on_the_way(demo, page):
    stored = kdviz.open_study(SHORTCUT)
    names = {name.text: part for part, name in found_parts(Study(SHORTCUT), []).names.items()}
    tag, heads = names["the tag"], names["heads"]
    page.goto(f"{demo}/parts?study=shortcut")
    first = page.locator(".kdviz-part-cards section").first
    expect(first.locator("h3")).to_have_text("Gained the tag")
    expect(first).to_be_in_viewport(ratio=1)
    expect(first.locator("img")).to_have_count(8)

    click(page, "Name the parts")
    box = page.get_by_role("textbox", name=f"Part {heads}", exact=True)
    box.fill("*face* <i>")
    box.press("Enter")
    click(page, "Name the parts")
    page.locator(".kdviz-part-rows summary").first.click()
    link = page.locator(".differing a").first
    photo = link.locator("b").inner_text()
    link.click()
    expect(page.locator(".strip b")).to_contain_text("the tag")
    expect(page.locator(".strip img")).to_have_count(8)
    expect(page.get_by_alt_text(f"the tag in {photo}", exact=True)).to_have_count(0)

    student, row = panel(page, "student"), stored.photos.index(photo)
    numbers, entropy = stored.parts()[row], stored.maps("student")[row, -1]
    found = kdviz.find_concepts(entropy, stored.foreground(photo), 0.2)
    on_tag = (found.foreground | found.background) & (numbers == tag)
    assert np.array_equal(cells_of(student.locator(f".tint[data-part='{tag}']")), on_tag)
    expect(student.locator(".reading")).to_contain_text(f"{on_tag.sum()} on this part")

    settle(page)
    board = student.locator(".stage .board")
    y, x = (np.argwhere(numbers == heads)[0] + 0.5) * board.bounding_box()["width"] / 16
    board.hover(position={"x": x, "y": y})
    expect(page.locator(".strip b")).to_contain_text("*face* <i>")
    keep = float(student.locator(".reading").inner_text().split()[-1].replace("−", "-"))
    assert abs(keep - (entropy.mean() - entropy[numbers == heads].mean())) < 0.006
