"""Reading what a page has drawn, and acting on it."""

import re

import numpy as np
from playwright.sync_api import expect
from serving import settle

import kdviz
from kdviz.files.paths import DEMO
from kdviz.study.study import Study

SHOWN = [photo.name for photo in Study(DEMO).scope().photos.shown]
OPENING, EPOCHS = Study(DEMO).manifest.opening.photo, kdviz.open_study(DEMO).epochs("student")

MENUS = {"Look": ("Gallery", "Compare", "Training"), "Judge": ("Findings",)}


def panel(page, name):
    return page.locator(".panel", has=page.get_by_role("heading", name=name, exact=True))


def drag_box(page, left, top, right, bottom):
    board = page.get_by_role("img", name=re.compile("The photo(, to mark| with noise)"))
    settle(page)
    expect(board).to_be_visible()
    board.hover()
    at = board.bounding_box()
    page.mouse.move(at["x"] + left * at["width"], at["y"] + top * at["height"])
    page.mouse.down()
    page.mouse.move(at["x"] + right * at["width"], at["y"] + bottom * at["height"], steps=3)
    page.mouse.up()


def cells_of(path):
    """The 16 × 16 cells that a path of squares covers."""
    cells = np.zeros((16, 16), bool)
    for x, y in re.findall(r"M(\d+)\S* (\d+)", path.get_attribute("d")):
        cells[int(y), int(x)] = True
    return cells


def charts_drawn(page, count):
    """For each Plotly chart, its named traces' y values."""
    settle(page)
    expect(page.locator(".js-plotly-plot .legend")).to_have_count(count)
    script = "plots => plots.map(p => Object.fromEntries(p._fullData.map(t => [t.name, [...t.y]])))"
    return page.locator(".js-plotly-plot").evaluate_all(script)


def pick(page, box, option):
    settle(page)
    box.scroll_into_view_if_needed()  # a scroll would close the menu
    settle(page)
    box.fill(option)
    page.get_by_role("option", name=option).first.click()


def choose(page, label, option):
    pick(page, page.get_by_role("combobox", name=label), option)


def click(page, text):
    settle(page)
    page.get_by_text(text, exact=True).first.click()


def press(page, button):
    settle(page)
    page.get_by_role("button", name=button, exact=True).first.click()


def go_to(page, title):
    settle(page)
    if menu := next((menu for menu, titles in MENUS.items() if title in titles), None):
        page.get_by_test_id("stTopNavSection").filter(has_text=menu).last.click()
    page.get_by_role("menuitem" if menu else "link", name=title, exact=True).click()
    expect(page).to_have_title(f"{title} · kdviz")


def upload_photo(page, file):
    settle(page)
    page.get_by_role("button", name="Use my own photo").click()
    page.locator("input[type=file]").set_input_files(file)


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path()


def shown_rows():
    """The rows of the demo's photos that have a picture."""
    return list(map(kdviz.open_study(DEMO).photos.index, SHOWN))


def concepts(name, photo, b=0.2, epoch=-1, grain=0.5):
    """The demo's stored map and its concepts, for a page to agree with."""
    results = kdviz.open_study(DEMO)
    entropy = results.maps(name, grain=grain)[results.photos.index(photo), epoch]
    return entropy, kdviz.find_concepts(entropy, results.foreground(photo), b)


def swipe_scrolls(page, chart):
    """Whether a finger that is drawn up a Plotly chart moves the page."""
    area, browser = chart.locator(".nsewdrag").first, page.context.new_cdp_session(page)
    area.evaluate("area => area.scrollIntoView({ block: 'center' })")
    box = area.bounding_box()
    x, y = box["x"] + 20, box["y"] + box["height"] / 2
    for kind, step in [("touchStart", 0), *(("touchMove", n) for n in range(1, 9))]:
        finger = {"x": x, "y": y - 10 * step}
        browser.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
        page.evaluate("new Promise(requestAnimationFrame)")
    moved = area.bounding_box()["y"] != box["y"]
    browser.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
    return moved
