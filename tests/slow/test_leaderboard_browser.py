"""The leaderboard, in Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.reports.made_up import HOSTILE, MadeUp
from tests.reports.sites import TABLES, Site, hostile_site
from writerid_bench.workspace.workspace import Workspace

PATIENCE = 120_000
PLOTS = [
    *("By word length", "By warp strength", "By topic count", "By backbone"),
    *("Against compute", "Over the nights"),
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        # No name resolves, so a page that tried to leave this machine could not.
        only_here = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[only_here])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return hostile_site(Workspace(tmp_path_factory.mktemp("hostile") / "workspace"))


@pytest.fixture(scope="module")
def address(site):
    return (site.path / "index.html").as_uri()


def column(page, number):
    cells = page.locator(f".ranking tbody:not(.floors) tr > :nth-child({number})")
    return [text.splitlines()[0].strip() if text else "" for text in cells.all_inner_texts()]


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_the_page_sorts_and_plots_with_no_error_and_no_request(browser, address, width, scheme):
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    requests, trouble = [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda each: trouble.append(each))
    page.set_default_timeout(PATIENCE)
    page.goto(address)

    ranked = column(page, 2)
    assert ranked[:2] == HOSTILE[:2]
    heading = page.get_by_role("button", name="Top-1")
    heading.click()
    assert column(page, 2) == ranked
    heading.press("Enter")
    assert column(page, 2) == ranked[::-1]
    page.get_by_role("button", name="Compute").click()
    assert column(page, 12)[-3:] == ["4 s", "12 s", "15 min"]
    assert "Chance" in page.locator(".ranking tr").last.inner_text()

    assert page.locator("figure h3").all_inner_texts() == PLOTS
    for figure in page.locator("figure").all():
        frame = figure.bounding_box()
        for mark in figure.locator("circle, rect").all()[:3]:
            box = mark.bounding_box()
            assert box["width"] > 0
            assert frame["x"] < box["x"] < frame["x"] + frame["width"]
            assert frame["y"] < box["y"] < frame["y"] + frame["height"]
    assert set(HOSTILE) <= set(page.locator(".legend").first.locator("li").all_inner_texts())

    assert page.evaluate("document.documentElement.scrollWidth") == width
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(paper[4:].split(",")[0]) < 128) == (scheme == "dark")
    assert (requests, trouble) == ([address], [])
    page.close()


@pytest.mark.parametrize("width", [1280, 360])
def test_the_verdict_is_read_before_the_table_and_only_a_tie_is_marked(browser, workspace, width):
    MadeUp(workspace, "clear").sweep("s", {HOSTILE[4]: 0.9, "second": 0.6, "weak": 0.1})
    MadeUp(workspace, "close").sweep("t", {"a": 0.8, "b": 0.79})
    site = Site.of(workspace)
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto((site.path / "index.html").as_uri())
    clear, close = page.locator("section:has(.ranking)").all()

    for section, benchmark, ending in zip(
        (clear, close),
        site.benchmarks,
        (r"is significant \(p < 0\.001\)", r"is not significant \(p = 0\.\d{3}\)"),
        strict=True,
    ):
        first, second = benchmark["entries"][:2]
        lead = (
            f"{first['entry']} leads with a top-1 of {100 * first['top1']:.1f}, "
            f"{100 * (first['top1'] - second['top1']):.1f} points ahead of {second['entry']}."
        )
        verdict = section.locator(".verdict")
        expect(verdict).to_have_text(re.compile(rf"^{re.escape(lead)} The lead {ending}\.$"))
        expect(verdict.locator("bdi")).to_have_text([first["entry"], second["entry"]])
        box, table = verdict.bounding_box(), section.locator(".ranking").bounding_box()
        assert box["y"] + box["height"] <= table["y"]
        assert box["x"] + box["width"] <= width
    assert (column(clear, 1), column(close, 1)) == (["1", "2", "3"], ["1", "2\N{DAGGER}"])
    flagged = clear.get_by_role("row").filter(has_text="below the control")
    expect(flagged).to_have_text([re.compile("weak")])
    page.close()


def test_a_phone_reads_the_plots_numbers_and_the_sweep_with_a_tap(browser, address):
    page = browser.new_page(viewport={"width": 360, "height": 800}, has_touch=True)
    page.goto(address)
    figure = page.locator("figure").filter(has_text="By topic count")
    plotted = [text.split()[-1] for text in figure.locator("circle title").all_text_contents()]
    for summary in page.locator("summary").all():
        summary.tap()
    assert [f"{text}%" for text in figure.locator("tbody td").all_inner_texts()] == plotted
    expect(page.locator(".provenance pre")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.close()


def test_each_download_button_saves_its_file_in_a_page_opened_from_disk(browser, site, address):
    page = browser.new_page()
    page.goto(address)
    saved = {}
    for button in page.get_by_role("navigation", name="Downloads").get_by_role("link").all():
        with page.expect_download() as download:
            button.click()
        saved[download.value.suggested_filename] = download.value.path().read_bytes()
    assert saved == {name: site.files()[name] for name in TABLES}
    assert page.url == address
    page.close()
