"""The Findings page."""

from types import SimpleNamespace

from playwright.sync_api import expect

import kdviz
from kdviz.exports.sheets import interval
from kdviz.files.paths import DEMO


def test_findings_give_six_verdicts_under_both_conventions_and_export(demo, page):
    page.goto(f"{demo}/findings")
    for convention in ("paper", "authors"):
        page.get_by_text(convention, exact=True).click()
        findings = kdviz.open_study(DEMO).findings(convention=convention)
        rows = [SimpleNamespace(**row) for row in findings["differences"]]
        expect(page.locator(".kdviz-cards .metric")).to_contain_text(
            [f"{row.verdict}{interval(row)}" for row in rows]
        )
    expect(page.get_by_text("That selects on the outcome")).to_be_visible()
    expect(page.get_by_role("table", name="The paper's Table 3")).to_contain_text("43.77")
    expect(page.get_by_role("table", name="How much of a detour is noise")).to_contain_text(
        "student"
    )
    expect(page.locator(".js-plotly-plot .subplot")).to_have_count(6 + 2)  # and the controls

    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Report, HTML").click()
    page.set_content(download.value.path().read_text("utf-8"))
    expect(page.locator(".kdviz-cards .metric")).to_have_count(6)
    expect(page.locator(".js-plotly-plot")).to_have_count(5)
