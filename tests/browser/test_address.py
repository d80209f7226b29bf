"""The address alone says what is on screen."""

import random
import re

import pytest
from playwright.sync_api import expect
from serving import WATCHING, settle

from .looking import choose, click, concepts, go_to, panel, press


def card(page, name):
    return page.locator(".card", has=page.get_by_role("img", name=re.compile(f"on {name}$")))


def title(page):
    return page.locator(".kdviz-heading h1")


def test_a_card_opens_what_it_showed_and_one_back_returns_to_the_same_gallery(demo, page):
    page.goto(demo)
    card(page, "bison").click()
    expect(title(page)).to_have_text("bison")
    settle(page)
    page.get_by_role("slider", name="Epoch").press("Home")
    click(page, "entropy")
    expect(page).to_have_url(re.compile("epoch=0.*show=entropy"))
    go_to(page, "Gallery")
    card(page, "calf").click()
    expect(title(page)).to_have_text("calf")
    n_fg = concepts("student", "calf")[1].n_fg
    expect(panel(page, "student").locator(".n-fg b")).to_have_text(str(n_fg))
    expect(page.locator(".stage .heat")).to_have_count(0)

    go_to(page, "Gallery")
    choose(page, "Sort by", "N_fg")
    expect(page.get_by_text("Highest first, by the number of concepts")).to_be_visible()
    choose(page, "Network", "baseline")
    settle(page)
    page.get_by_role("button", name="Next page").click()
    expect(page).to_have_url(re.compile("page=2"))
    settle(page)
    names, address = page.locator(".card .title b").all_inner_texts(), page.url
    entries = page.evaluate("history.length")
    page.locator(".card").first.click()
    expect(page.locator(".panel h2")).to_have_text(["baseline"])
    settle(page)
    assert page.evaluate("history.length") == entries + 1
    page.go_back()
    expect(page.locator(".card .title b")).to_have_text(names)
    settle(page)
    assert page.url == address


def test_quick_keys_all_count_and_back_shows_the_view_of_its_address(demo, page):
    page.goto(f"{demo}/compare?photo=dog&epoch=8")
    expect(slider := page.get_by_role("slider", name="b", exact=True)).to_be_visible()
    settle(page)
    for _ in range(8):
        slider.press("ArrowRight", delay=30)
    expect(page).to_have_url(re.compile(r"b=0\.28"))
    go_to(page, "Gallery")
    expect(page).to_have_url(re.compile(r"/\?b=0\.28$"))
    settle(page)
    for _ in range(4):
        slider.press("ArrowRight", delay=30)
    expect(page).to_have_url(re.compile(r"b=0\.32"))
    settle(page)
    page.go_back()
    expect(slider).to_have_value("0.28")
    expect(panel(page, "student")).to_contain_text("epoch 8")


def test_back_undoes_a_switch_of_study(demo, page):
    page.goto(first := f"{demo}/compare?show=entropy")
    expect(page.locator(".panel").first).to_be_visible()
    settle(page)
    entries = page.evaluate("history.length")
    choose(page, "Study", "cheats")
    expect(panel(page, "shuffled")).to_be_visible()
    go_to(page, "Gallery")
    expect(page).to_have_url(re.compile("study=shortcut"))
    settle(page)
    assert page.evaluate("history.length") == entries + 2
    page.go_back()
    expect(panel(page, "shuffled")).to_be_visible()
    page.go_back()
    expect(page.locator(".stage .heat")).to_have_count(3)
    assert page.url == first


def test_the_first_click_counts_after_the_server_has_lost_the_session(demo, page):
    """As after a restart. A socket's third protocol names the session that it wants back."""
    page.add_init_script("""window.WebSocket = class extends WebSocket {
      constructor(address, protocols) {
        super(address, protocols.slice(0, 2));
        (window.sockets ??= []).push(this);
      }
    }""")
    page.goto(f"{demo}/compare?show=entropy")
    expect(page.locator(".panel").first).to_be_visible()
    settle(page)
    page.evaluate("sockets[0].close()")
    page.wait_for_function("sockets[1]?.readyState === WebSocket.OPEN")
    click(page, "difference")
    expect(panel(page, "difference")).to_be_visible()


def test_only_what_applies_stays_and_what_is_unknown_is_named(demo, page):
    page.set_viewport_size({"width": 1280, "height": 1400})  # a scroll would close a menu
    page.goto(f"{demo}/compare?show=overlap&overlap.with=baseline&of=teacher&photo=yeti&epoch=96")
    alert = page.get_by_role("alert")
    expect(alert).to_contain_text("photo = “yeti”, which is not here")
    expect(alert).to_contain_text("epoch = “96”, which is not here. This shows 24")
    expect(panel(page, "overlap")).to_contain_text("student against baseline")
    expect(page).not_to_have_url(re.compile("of="))
    settle(page)
    page.get_by_role("button", name="Remove baseline").click()
    expect(panel(page, "overlap")).to_contain_text("student against teacher")
    expect(page).not_to_have_url(re.compile("overlap.with"))
    choose(page, "Photo", "dog")
    expect(alert).not_to_contain_text("yeti")

    page.goto(f"{demo}/?study=nowhere")
    expect(alert).to_contain_text("study = “nowhere”, which is not here")


def test_a_widget_that_is_drawn_late_shows_the_addresses_value_and_keeps_it(demo, page):
    """Streamlit draws a popover's widgets when it opens, and others when their script has come."""
    scripts, withheld = re.compile(r"/(Multiselect|Selectbox|Slider)\.[\w-]+\.js"), []
    page.route(scripts, lambda request: withheld.append(request))
    page.goto(address := f"{demo}/compare?photo=dog&epoch=5&opacity=0.4")
    page.get_by_text("entropy", exact=True).first.click()
    expect(page.locator(".stage .heat")).to_have_count(3)
    assert len(withheld) == 3
    for request in withheld:
        request.continue_()
    press(page, "Style")
    settle(page)
    assert page.get_by_role("slider", name="Opacity").input_value() == "0.4"
    click(page, "Smooth, not cells")
    expect(page).to_have_url(re.compile("smooth"))
    assert page.url == f"{address}&show=entropy&smooth=true"


def view(page):
    """Its words, the state of its controls, and its concepts."""
    settle(page)
    return page.evaluate(f"""() => {{ {WATCHING}
      const state = (input) => [input.value, input.checked, input.ariaChecked];
      const drawn = (path) => path.getAttribute("d");
      return [document.querySelector(".stApp").innerText,
        all(".root").map((root) => root.textContent),
        all("input, [role=radio]").map(state), all("path.on").map(drawn)];
    }}""")


@pytest.mark.parametrize("seed", [0])
def test_after_any_clicks_a_fresh_browser_at_the_address_shows_the_same(demo, page, context, seed):
    """Only views that are stored are within reach, so that nothing is still being computed."""
    chance, fresh = random.Random(seed), context.new_page()
    page.goto(f"{demo}/compare")
    behind, ahead = 0, 0
    for step in range(10):
        expect(title(page)).to_be_visible()
        settle(page)
        words = "^(entropy|difference|overlap|concepts|right|any|one photo|all photos|Reverse)$"
        things = {"card": page.locator(".card"), "switch": page.get_by_text(re.compile(words))}
        things |= {
            "slider": page.get_by_role("slider", name=re.compile("^(b|epoch|Concept)", re.I))
        }
        moves = ["menu", *(name for name, found in things.items() if found.count())]
        move = chance.choice(moves + ["back"] * (behind > 0) + ["forward"] * (ahead > 0))
        path = page.url.partition("?")[0]
        if move == "back":
            page.go_back()
            behind, ahead = behind - 1, ahead + 1
        elif move == "forward":
            page.go_forward()
            behind, ahead = behind + 1, ahead - 1
        else:
            if move == "menu":
                go_to(page, chance.choice(["Gallery", "Compare", "Training"]))
            else:
                thing = things[move].nth(chance.randrange(things[move].count()))
                thing.press("ArrowLeft") if move == "slider" else thing.click()
            page.wait_for_timeout(300)
            settle(page)
            if page.url.partition("?")[0] != path:
                behind, ahead = behind + 1, 0
        page.mouse.move(1270, 710)
        page.evaluate("document.activeElement.blur()")
        settle(page)
        fresh.goto(page.url)
        expect(title(fresh)).to_be_visible()
        fresh.mouse.move(1270, 710)  # off the sidebar, which shows a button under the pointer
        for _ in range(8):  # charts are drawn a little after the rest
            if (ours := view(page)) == (theirs := view(fresh)):
                break
        assert ours == theirs and fresh.url == page.url, (step, move)
    fresh.close()
