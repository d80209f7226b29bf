"""The Parts page, and parts on Compare."""

import numpy as np
from known_parts import ANIMAL, NAME, TAG, with_parts
from playwright.sync_api import expect
from serving import serving, settle

import kdviz

from .looking import cells_of, click, panel


def test_from_the_tag_to_its_photo_with_a_name_given_on_the_way(page, tmp_path):
    folder = with_parts(tmp_path).folder
    with serving(["kdviz", "app", folder], tmp_path / "home") as server:
        page.goto(f"{server.address}/parts")
        first = page.locator(".kdviz-part-cards section").first
        expect(first.locator("h3")).to_have_text(f"Gained {NAME}")
        expect(first).to_be_in_viewport(ratio=1)
        expect(first.locator("img")).to_have_count(8)

        click(page, "Name the parts")
        box = page.get_by_role("textbox", name=f"Part {ANIMAL}", exact=True)
        box.fill("*fur*")
        box.press("Enter")
        click(page, "Name the parts")
        page.locator(".kdviz-part-rows summary").first.click()
        link = page.locator(".differing a").first
        photo = link.locator("b").inner_text()
        link.click()
        expect(page.locator(".strip b")).to_contain_text(NAME)
        expect(page.locator(".strip img")).to_have_count(8)
        expect(page.get_by_alt_text(f"{NAME} in {photo}", exact=True)).to_have_count(0)

        stored, student = kdviz.open_study(folder), panel(page, "student")
        row = stored.photos.index(photo)
        numbers, entropy = stored.parts()[row], stored.maps("student")[row, -1]
        found = kdviz.find_concepts(entropy, stored.foreground(photo), 0.2)
        on_tag = (found.foreground | found.background) & (numbers == TAG)
        assert np.array_equal(cells_of(student.locator(f".tint[data-part='{TAG}']")), on_tag)
        expect(student.locator(".on-part", has_text=NAME).locator("b")).to_have_text(
            str(on_tag.sum())
        )

        settle(page)
        board = student.locator(".stage .board")
        y, x = (np.argwhere(numbers == ANIMAL)[0] + 0.5) * board.bounding_box()["width"] / 16
        board.hover(position={"x": x, "y": y})
        expect(page.locator(".strip b")).to_contain_text("*fur*")
        keep = float(student.locator(".reading").inner_text().split()[-1].replace("−", "-"))
        assert abs(keep - (entropy.mean() - entropy[numbers == ANIMAL].mean())) < 0.006
