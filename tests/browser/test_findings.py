"""The Findings page."""

from playwright.sync_api import expect

import kdviz
from kdviz.files.paths import DEMO
from kdviz.reports.wording import interval

from .looking import choose, click


def test_findings_give_six_verdicts_under_both_conventions_and_export(demo, page):
    page.goto(f"{demo}/findings")
    findings, metrics = kdviz.open_study(DEMO).findings(), page.locator(".kdviz-cards .metric")
    expect(page.locator(".kdviz-summary dd")).to_contain_text(
        ["466 photos", "student 83% (5 seeds: 82% to 85%)", findings["trust"], "fewer detours?"]
    )
    expect(metrics).to_contain_text(
        [interval(r["low"], r["high"]) for r in findings["methods"][:6]]
    )
    choose(page, "Student", "student-seed1 at fc1")
    click(page, "authors")
    rows = kdviz.open_study(DEMO).findings(convention="authors")["differences"][6:12]
    expect(metrics).to_contain_text(
        [f"{r['verdict']}{interval(r['low'], r['high'])}" for r in rows]
    )
    expect(page.get_by_text("That selects on the outcome")).to_be_visible()
    expect(page.get_by_role("table", name="The paper's Table 3")).to_contain_text("43.77")
    expect(page.get_by_role("table", name="How much of a detour is noise")).to_contain_text(
        "student"
    )
    expect(page.locator(".js-plotly-plot .subplot")).to_have_count(6 + 3)  # and the controls

    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Report, HTML").click()
    report = download.value.path().read_text("utf-8")
    assert download.value.suggested_filename.endswith(
        "grain-0.5-b-0.2-nats-authors-convention.html"
    )
    assert report.count('class="metric"') == 6 and "against baseline, all 5 seeds" in report
