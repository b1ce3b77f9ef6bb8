"""The leaderboard and MLflow's UI, in Chromium."""

import shutil
import signal
import socket

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.end_to_end.program import Study
from tests.reports.made_up import HOSTILE, MadeUp
from tests.reports.sites import hostile_site
from tests.tracking.mirrors import update
from writerid_bench.tracking.ui import DEFAULT_SITE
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
def address(tmp_path_factory):
    site = hostile_site(Workspace(tmp_path_factory.mktemp("hostile") / "workspace"))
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
    assert column(page, 11)[-3:] == ["4 s", "12 s", "15 min"]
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


def test_a_row_s_link_leads_to_runs_that_mlflow_compares_by_top1(browser, tmp_path):
    study = Study(tmp_path)
    workspace = Workspace(study.workspace)
    entries = {"mine": [{"test": 0.9}, {"test": 0.6}], "other": 0.3}
    update(MadeUp(workspace).sweep("s", entries), workspace)
    scores = {run.info.run_name: run.data.metrics.get("test/top1") for run in study.runs()}
    study.call("leaderboard")
    page = browser.new_page(viewport={"width": 1600, "height": 1000})
    page.set_default_timeout(PATIENCE)
    page.goto((workspace.root / "leaderboard/index.html").as_uri())
    link = page.get_by_role("link", name="MLflow").first.get_attribute("href")

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with study.start("ui", "--port", str(port), "--no-browser") as server:
        try:
            site = server.stdout.readline().partition("/#")[0]
            page.goto(link.replace(DEFAULT_SITE, site))
            page.locator("button[data-component-id*=runnamecellrenderer]").click()  # The sweep's +.
            names = ["mine test=0.9", "mine test=0.6"]
            for name in names:
                page.get_by_role("row").filter(has_text=name).get_by_role("checkbox").check()
            expect(page.get_by_role("link", name="other", exact=True)).to_have_count(0)
            page.get_by_role("button", name="Compare", exact=True).click()
            page.get_by_text("Comparing 2 Runs").first.wait_for()
            page.get_by_role("link", name="test/top1").first.wait_for()
            # The metrics' names are one grid, and their values another.
            metrics, values = (each.split() for each in page.get_by_role("grid").all_inner_texts())
            shown = sorted(map(float, values[2 * metrics.index("test/top1") :][:2]))
            assert shown == pytest.approx(sorted(scores[name] for name in names), abs=0.001)
        finally:
            server.send_signal(signal.SIGTERM)
