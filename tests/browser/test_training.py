"""The Training page."""

import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from serving import settle

import kdviz
from kdviz.files.paths import DEMO
from kdviz.reports.wording import number
from kdviz.study.study import Study

from .looking import EPOCHS, cells_of, charts_drawn, click, concepts, downloaded

COUNTED = [photo.name for photo in Study(DEMO).scope().photos.counted]


def test_a_deep_link_to_the_curves_of_one_photo(demo, page):
    page.goto(f"{demo}/training?over=one+photo&photo=dog&b=0.3")
    counts, distance, rho, peaks, accuracy = charts_drawn(page, 5)
    results = kdviz.open_study(DEMO)
    dog = results.photos.index("dog")
    for name in ("student", "baseline"):
        runs = [results.curves(run, b=0.3) for run in results.networks if run.startswith(name)]
        assert counts[name] == pytest.approx(np.mean([run.n_fg[dog] for run in runs], axis=0))
        assert distance[name] == pytest.approx(np.mean([run.all_distances for run in runs], axis=0))
        assert rho[name][-1] == pytest.approx(np.mean([run.rho[dog, -1] for run in runs]))
    assert counts["peak"] == [max(counts["baseline"])]
    assert sum(peaks["student"]) == pytest.approx(1)  # one photo, as a mean over the seeds
    assert accuracy["baseline"][-1] == pytest.approx(0.816, abs=1e-3)

    click(page, "all photos")
    expect(page.get_by_role("heading", name="Mean of 97 photos")).to_be_visible()
    n_fg = results.curves("student", b=0.3).n_fg[[p in COUNTED for p in results.photos], -1].mean()
    expect(page.locator(".kdviz-table tbody tr").first).to_contain_text(f"{n_fg:.2f}")


def test_the_overlays_follow_the_drag_with_no_word_to_the_server(demo, page):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    page.goto(f"{demo}/training?photo=dog&at=1")
    expect(page.locator(".now")).to_have_text("epoch 1")
    expect(page.get_by_role("button", name="Play")).to_be_in_viewport()
    curves = kdviz.open_study(DEMO).curves("student")
    expect(page.locator(".facts .distance b").first).to_have_text(number(curves.distance[1]))
    rho = curves.rho[curves.photos.index("dog"), 1]
    expect(page.locator(".facts .rho b").first).to_have_text(number(rho))
    charts_drawn(page, 5)
    settle(page)
    marker, slider = page.locator(".marker").first, page.get_by_role("slider", name="epoch")
    before, place = len(sent), float(marker.get_attribute("cx"))
    slider.hover()
    page.mouse.down()
    frame = int(slider.input_value())
    assert 1 < frame < len(EPOCHS) - 1 and float(marker.get_attribute("cx")) > place
    for name, drawn in zip(
        ("student", "baseline"), page.locator(".stage path.on").all(), strict=True
    ):
        assert np.array_equal(cells_of(drawn), concepts(name, "dog", epoch=frame)[1].foreground)
    assert len(sent) == before
    page.mouse.up()
    expect(page).to_have_url(re.compile(f"at={kdviz.open_study(DEMO).epochs('student')[frame]}"))
    page.get_by_role("button", name="Play").click()
    expect(page).to_have_url(re.compile("at=24"))

    held = np.array(
        [concepts("student", "dog", epoch=epoch)[1].foreground for epoch in range(1, len(EPOCHS))]
    )
    detours = page.get_by_role("img", name="Detours of student")
    assert np.array_equal(cells_of(detours.locator("path.kept")), held[-1])
    assert np.array_equal(cells_of(detours.locator("path.dropped")), held.any(axis=0) & ~held[-1])
    with Image.open(downloaded(page, "GIF")) as gif:
        assert gif.n_frames == len(EPOCHS)


def test_each_section_names_its_seeds_and_a_download_its_tag(demo, page):
    page.goto(f"{demo}/training?run=3")
    expect(page.locator(".kdviz-heading")).to_contain_text("Training seed 3")
    expect(page.get_by_role("heading", name="Mean of 97 photos, over 5 seeds")).to_be_visible()
    page.goto(f"{demo}/training?study=shortcut&tag=wrong")
    *_, accuracy = charts_drawn(page, 5)
    assert accuracy["baseline"][-1] < 0.1
    with page.expect_download() as download:
        page.get_by_role("button", name="GIF").click()
    assert "with-a-wrong-tag" in download.value.suggested_filename
