"""The report in Debian's Chromium."""

from playwright.sync_api import sync_playwright

from tests.reports.test_figures import HANDWRITING, MEASURES, awkward_workspace
from writerid_bench.progress import Progress
from writerid_bench.reports.figures.report import PAGE, Report, best_entry
from writerid_bench.reports.figures.report_data import ReportData


def test_the_page_shows_every_figure_on_a_phone_and_asks_for_nothing(tmp_path):
    Report.of(ReportData(best_entry(awkward_workspace(tmp_path))), Progress()).write(tmp_path)
    address, seen = (tmp_path / PAGE).as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.on("console", lambda message: seen.append(message.text))
        page.on("request", lambda request: seen.append(request.url))
        page.goto(address)
        shown = page.evaluate("[...document.images].filter(each => each.naturalWidth).length")
        assert shown == len(HANDWRITING | MEASURES)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.inner_text("h1") == "<script>"
    assert [each for each in seen if not each.startswith("data:")] == [address]
