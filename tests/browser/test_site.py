"""`kdviz site`: the one file, opened from disk in Chromium and in Firefox."""

import base64
import gzip
import json
import re
from itertools import product
from urllib.parse import urlencode

import numpy as np
import pytest
from colours import make_colours, outputs
from making import edit, kdviz_command, make_study, measured, picture, save
from PIL import Image
from playwright.sync_api import expect

import kdviz
from kdviz.concepts import count_concepts
from kdviz.exports.site import sample
from kdviz.files.paths import DEMO, ROOT
from kdviz.findings import gallery
from kdviz.findings.history import histories_of
from kdviz.findings.likeness import read_likeness
from kdviz.study.study import Study
from kdviz.ui.gallery import ORDERS
from kdviz.ui.scrubber import track_of

from .looking import SHOWN, concepts, downloaded, press, shown_rows, swipe_scrolls
from .visitors import InChromium, firefox

NAME = '<img src=x onerror="window.ran=1">é学 $x$ %{y}</script>'
PAGES = ("gallery", "compare", "training", "findings", "diagnosis", "likeness")


def written(study, file, *flags):
    ran = kdviz_command("site", study, "--out", file, *flags)
    assert ran.code == 0, ran.err
    return ran


def unpacked(file):
    """All the text of a site, with that of the study inside it."""
    html = file.read_text("utf-8")
    packed = re.search(r'id="packed-study">(.*?)<', html)[1]
    return re.sub(r'id="packed-.*?<', "", html) + gzip.decompress(base64.b64decode(packed)).decode()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KDVIZ_HOME", str(folder))
        written("kdviz:demo", folder / "demo.html")
    return folder / "demo.html"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A study with markup for names, no masks, no baseline, and a checkpoint that is cut short."""
    study = make_study(tmp_path_factory.mktemp("private") / "study")
    manifest = (study / "study.toml").read_text("utf-8").partition("[networks.baseline]")[0]
    save(manifest.replace('"ant"', json.dumps(NAME)), study / "study.toml")
    edit(study / "study.toml", "networks.student", f"networks.{json.dumps(NAME)}")
    edit(study / "study.toml", "format = 1", f"title = {json.dumps(NAME)}\ngrain = 0.5")
    save(picture(seed=7), study / "photos" / "<b>a&b#c?d.png")
    for mask in (study / "photos").glob("*_mask.png"):
        mask.unlink()
    label = NAME.replace('"', '""')
    rows = [f'{name}.png,"{label}","{label}"' for name in ("<b>a&b#c?d", "one", "two")]
    save("\n".join(["file,label,author", *rows]), study / "photos" / "photos.csv")
    measured(study)
    (study / "student" / "epoch_3.pt").write_bytes((study / "teacher.pt").read_bytes()[:900])
    written(study, study.parent / "own.html")
    return study


@pytest.fixture(scope="module")
def in_firefox(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox")) as visitor:
        yield visitor


@pytest.fixture(params=["Chromium", "Firefox"])
def visitor(request):
    if request.param == "Firefox":
        return request.getfixturevalue("in_firefox")
    return InChromium(request.getfixturevalue("page"))


def test_the_demo_is_small_and_has_its_credits_and_no_path(site):
    text = unpacked(site)
    assert site.stat().st_size < 12e6 and str(ROOT) not in text
    assert all(
        photo.credit.split(",")[0] in text for photo in Study(DEMO).scope().photos.named.values()
    )


def test_the_browser_counts_as_python_does_on_every_map(visitor, site):
    visitor.open(site)
    results = kdviz.open_study(DEMO)
    for variant, grain, b in [(0, 0.5, 0.2), (0, 0.5, 0.07), (1, 0, 0), (1, 0, 0.33)]:
        counted = visitor.read(f"""(({{ networks, photos }}) => networks.map((network) =>
          photos.map((photo) => {{
            const [layer] = network.layers;
            const maps = network.epochs.map((_, at) => mapOf(network, layer, photo, at));
            if (!maps.every(Boolean)) return null;
            const entropy = maps.map((map) => map.entropy);
            const {{ steps }} = historyOf(entropy, network.epochs, photo.foreground, {b});
            return steps.map((step) => [step.nFg, step.nBg, step.ratio, step.rho]);
          }})))(study.variants[{variant}])""")
        having = {n: rows for n, rows in zip(results.networks, counted, strict=True) if rows[0]}
        assert len(having) == (11 if grain else 3)
        for name, rows in having.items():
            curves, theirs = results.curves(name, b=b, grain=grain), np.array(rows, float)
            ours = np.stack([curves.n_fg, curves.n_bg, curves.ratio, curves.rho], axis=-1)
            ours = ours[shown_rows()]
            columns = 3 if name == "teacher" else 4  # one checkpoint has no ρ
            assert np.array_equal(ours[..., :columns], theirs[..., :columns], equal_nan=True)


def test_the_player_gets_the_frames_that_the_app_gives_it(page, site):
    study = Study(DEMO)
    layers = [(study.network("student"), "fc1")]
    ours = track_of(
        histories_of(study, study.scope().maps, layers, study.scope().photos.named["cat"], 0.3)[0],
        "",
    )
    (visitor := InChromium(page)).open(site)
    theirs = visitor.read("""(({ networks, photos }) => {
      const [network, photo] = [named(networks, "student"), named(photos, "cat")];
      const layer = network.layers[0];
      const maps = network.epochs.map((_, at) => mapOf(network, layer, photo, at));
      return trackOf({ network, layer, maps }, photo, network.epochs, 0.3);
    })(study.variants[0])""")
    assert theirs["detour"] == ours["detour"]
    for one, other in zip(ours["frames"], theirs["frames"], strict=True):
        other["facts"] |= {key: str(other["facts"][key]) for key in ("nFg", "nBg")}
        assert one == {key: other[key] for key in one}


def test_by_keyboard_from_a_card_through_b_and_grain_to_the_player_and_back(visitor, site):
    def counts(**view):
        names = ("teacher", "student", "baseline")
        return [str(concepts(name, "bison", **view)[1].n_fg) for name in names]

    visitor.open(site, "gallery?sort=name")
    visitor.tab_to("focused.matches('.card')")
    visitor.press("Enter")
    visitor.expect("texts('.count.n-fg b')", counts())
    visitor.tab_to("focused.name === 'grain'")
    visitor.press("ArrowRight")
    visitor.expect("texts('.count.n-fg b')", counts(grain=0))
    visitor.tab_to("focused.ariaLabel === 'b'")
    for _ in range(5):
        visitor.press("ArrowRight")
    visitor.expect("texts('.count.n-fg b')", counts(grain=0, b=0.25))
    visitor.expect("location.hash", view := "#compare?photo=bison&grain=As+published&b=0.25")

    visitor.read("all('nav a[data-page=training]')[0].focus()")
    visitor.press("Enter")
    visitor.tab_to("focused.ariaLabel === 'epoch'")
    visitor.press("Home")
    visitor.expect("location.hash", "#training?grain=As+published&b=0.25&at=0")
    visitor.read("all('.play')[0].focus()")
    visitor.press("Enter")
    visitor.expect("Number(texts('.now')[0].split(' ')[1]) > 0", True)
    visitor.read("history.back()")
    visitor.expect("[location.hash, ...texts('.count.n-fg b')]", [view, *counts(grain=0, b=0.25)])

    visitor.open(site, view[1:].replace("0.25", "0.3") + "&epoch=7&show=entropy")
    visitor.expect("texts('.count.n-fg b')", counts(grain=0, b=0.3))
    assert "epoch = “7”, which is not in this file" in visitor.read("texts('[role=alert]')")[0]


def test_findings_and_likeness_draw_their_charts_and_lead_to_photos(visitor, site):
    findings = kdviz.open_study(DEMO).findings(b=0.3)
    visitor.open(site, "findings?b=0.31")
    visitor.expect("all('.js-plotly-plot .subplot').length", 6 + 3)  # b and the controls
    assert "These are for 0.3" in visitor.read("texts('.kdviz-note')")[0]
    differences = [f"{row['difference']:+.2f}" for row in findings["methods"][:2]]
    shown = visitor.read("texts('.metric')")[:2]
    assert all(value in text for value, text in zip(differences, shown, strict=True))

    visitor.open(site, "likeness")
    visitor.expect("all('.js-plotly-plot').length", 3)
    teacher, student = map(kdviz.open_study(DEMO).predictions, ("teacher", "student"))
    lost = np.array(student.photos)[teacher.right[:, -1] > student.right[:, -1]]
    visitor.expect("texts('.card .title b').sort()", sorted({*lost.tolist()} & {*SHOWN}))


def test_the_gallery_sorts_and_filters_as_the_apps_does(page, site):
    study = Study(DEMO)
    scope, names = study.scope(), ["teacher", "student-seed3", "baseline-seed3"]
    cards = gallery.read_gallery(study, scope.maps, "fc1", scope.photos.shown)
    counted = count_concepts(cards.entropy, cards.foreground, 0.2)
    columns = [cards.networks.index(study.network(name)) for name in names]
    lead = gallery.lead_of(cards, counted, columns, read_likeness(study, scope))
    (visitor := InChromium(page)).open(site)
    for order, (reverse, outcome) in product(
        ORDERS, [(False, "any"), (True, "right"), (True, "wrong")]
    ):
        keep = gallery.kept_rows(cards, columns, lead, [], outcome, None)
        rows = gallery.arranged(gallery.sort_values(counted, lead, order), keep, reverse)[:12]
        view = {"run": 3, "sort": ORDERS[order], "reverse": str(reverse).lower()}
        visitor.read(f"location.hash = 'gallery?{urlencode(view | {'prediction': outcome})}'")
        visitor.expect("texts('.card .title b')", [cards.photos[row].name for row in rows])


def test_a_bar_leads_to_its_photos_though_the_sample_lacks_them(page, tmp_path):
    outputs(folder := make_colours(tmp_path / "study"))
    written(folder, file := tmp_path / "site.html", "--photos", 1)
    (visitor := InChromium(page)).open(file)
    assert visitor.read("all('.card').length") == 1
    visitor.open(file, "likeness")
    expect(page.locator(".card .title b")).to_have_text([re.compile("red/")] * 10)
    page.locator(".barlayer .trace").last.locator(".point").nth(1).click(force=True)
    expect(page.locator(".card .title b")).to_have_text(["blue/0"])
    page.locator(".card").click()
    expect(page.get_by_role("heading", name="blue/0")).to_be_visible()


def test_names_stay_text_and_a_study_without_masks_shows_its_maps(visitor, own):
    for view in PAGES:
        visitor.open(own.parent / "own.html", view)
        if view == "likeness":
            visitor.expect("all('.js-plotly-plot').length", 2)  # CKA needs more photos
        assert visitor.read("[window.ran ?? null, all('[onerror], img[src=x]').length]") == [
            None,
            0,
        ]
        assert visitor.read("texts('header b')[0]") == NAME
    visitor.open(own.parent / "own.html")
    lead = "The teacher taught the student. Bright cells are what each relies on."
    assert lead in visitor.read("texts('p')")
    key = visitor.read("texts('.legend')[0]")
    assert "nats discarded" in key and "concept" not in key
    assert visitor.read("texts('.card .name').slice(0, 2)") == ["teacher", NAME]
    visitor.read("all('.card')[0].click()")
    visitor.expect("[texts('h1')[0], all('.stage .heat').length]", ["<b>a&b#c?d", 2])


def test_a_problem_names_its_file_and_not_the_folder(own):
    text = unpacked(own.parent / "own.html")
    assert "epoch_3.pt" in text and "private" not in text


def test_a_phone_needs_no_scrolling_sideways_and_saves_a_figure(browser, site):
    phone = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
    with browser.new_context(**phone, offline=True) as context:
        (page := context.new_page()).goto(site.as_uri())
        for view in PAGES:
            page.get_by_role("link", name=view.title(), exact=True).tap()
            expect(page).to_have_title(re.compile(f"^{view.title()}"))
            expect(page.locator(".board, .kdviz-table").first).to_be_visible()
            expect(page.locator(".chart[data-chart]:not(:has(.nsewdrag))")).to_have_count(0)
            assert page.evaluate("document.documentElement.scrollWidth") == 360, view
        assert swipe_scrolls(page, page.locator(".js-plotly-plot").first)
        bars = page.locator(".barlayer .point path")
        areas = bars.evaluate_all(
            "bars => bars.map((bar) => bar.getBBox().width * bar.getBBox().height)"
        )
        bars.nth(int(np.argmax(areas))).tap(force=True)
        expect(page).to_have_url(re.compile("likeness.class="))
        page.get_by_role("link", name="Compare").tap()
        with Image.open(downloaded(page, "PNG")) as figure:
            assert figure.width > 3000


def test_long_lines_of_a_saved_figure_are_wrapped_at_their_own_size(page, own):
    InChromium(page).open(own.parent / "own.html", "compare")
    saved = downloaded(page, "Download as SVG").read_text("utf-8")
    page.set_content(saved)
    lines = page.locator("text").evaluate_all("""lines => lines.map((line) => {
      const { x, width } = line.getBBox();
      return [line.textContent, Number(line.getAttribute("font-size")), x + width];
    })""")
    words, sizes, ends = zip(*lines, strict=True)
    assert min(sizes) >= 14 and max(ends) <= float(page.locator("svg").first.get_attribute("width"))
    name = [line for line, size in zip(words, sizes, strict=True) if size == 24]
    assert len(name) > 2 and NAME.replace(" ", "") in "".join(name).replace(" ", "")


def test_a_large_study_gets_a_stated_sample_or_a_refusal(own, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "USUAL_PHOTOS", 1)
    monkeypatch.setattr(sample, "MOST_PHOTOS", 2)
    said, file = "a random sample of 1 of the study", tmp_path / "s.html"
    assert said in written(own, file).err and said in unpacked(file)
    assert unpacked(file).count('"sampled":true') == 1
    before = file.read_bytes()
    ran = kdviz_command("site", own, "--out", file, "--photos", 3)
    assert ran.code == 1 and "Ask for at most 2" in ran.err and file.read_bytes() == before
    assert "must end in .html" in kdviz_command("site", own, "--out", tmp_path / "s.pdf").err


def test_the_app_has_a_button_for_it(demo, page, tmp_path):
    page.goto(f"{demo}/findings?study=shortcut")
    press(page, "Export")
    file = downloaded(page, "The study to explore").rename(tmp_path / "shortcut.html")
    (visitor := InChromium(page)).open(file, "compare?photo=dog&tag=wrong")
    marks = [text[0] for text in visitor.read("texts('.panel .prediction')")]
    assert (marks[0], marks[-1]) == ("✓", "✗")
    visitor.open(file, "compare?photo=dog&tag=right")
    titles = visitor.read("texts('.altered thead th')")
    baseline = visitor.read("texts('.altered tbody tr:last-child td')")
    marks = {title: said[0] for title, said in zip(titles, baseline, strict=True)}
    assert [marks[one] for one in ("As it is", "Wrong tag", "Object painted out")] == [*"✓✗✓"]
