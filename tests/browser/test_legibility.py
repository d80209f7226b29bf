"""Colours and their contrast, on screen and in print."""

import pytest
from playwright.sync_api import expect
from serving import WATCHING, settle

from kdviz import palette

# Each heading or label that has a colour of its own, as its words and its red, green and blue.
COLOURED = f"""() => {{ {WATCHING}
  const pen = document.createElement("canvas").getContext("2d");
  return all(".panel h2, .card .name, .kdviz-lead b, .kdviz-cards .verdict, th").map((node) => {{
    pen.fillStyle = getComputedStyle(node).color;
    pen.fillRect(0, 0, 1, 1);
    return [node.textContent, [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3)];
  }});
}}"""


def contrast(*colours):
    """WCAG's ratio of two colours."""

    def luminance(colour):
        shares = [value / 255 for value in colour]
        linear = [s / 12.92 if s <= 0.04045 else ((s + 0.055) / 1.055) ** 2.4 for s in shares]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    dark, light = sorted(map(luminance, colours))
    return (light + 0.05) / (dark + 0.05)


@pytest.mark.parametrize(("theme", "card"), [("light", "#F2F4F8"), ("dark", "#1C2330")])
def test_two_students_differ_and_every_name_has_enough_contrast(demo, page, theme, card):
    """A card is the background with the least contrast to text."""
    page.emulate_media(color_scheme=theme)
    page.goto(f"{demo}/?study=shortcut")
    expect(page.locator(".card .name").first).to_be_visible()
    settle(page)
    on_gallery = page.evaluate(COLOURED)
    page.locator(".card").first.click()
    expect(page.locator(".panel h2")).to_have_count(4)
    on_compare = dict(page.evaluate(COLOURED))
    assert len({tuple(colour) for colour in on_compare.values()}) == 4
    for words, colour in [*on_gallery, *on_compare.items()]:
        assert colour == on_compare.get(words, colour)
        assert contrast(colour, palette.rgb(card)) >= 4.5, words


def test_every_shade_has_enough_contrast_in_print():
    for shade in (one for own in palette.SHADES.values() for one in own):
        assert contrast(palette.rgb(palette.printed(shade)), (255, 255, 255)) >= 4.5, shade
