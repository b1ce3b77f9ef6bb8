"""MLflow's UI as `ui` serves it, in Chromium."""

import shutil
import signal
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.end_to_end.program import Study
from tests.reports.made_up import WEAK, MadeUp
from tests.slow.nodes import free_port
from tests.tracking.mirrors import runs, update
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.workspace.results import write_result
from writerid_bench.workspace.workspace import Workspace

PATIENCE = 120_000
# The best by validation is the worst by test.
MINE = [{"test": 0.9, "validation": 0.5}, {"test": 0.4, "validation": 0.95}]
BEST, SECOND = "mine test=0.4 validation=0.95", "mine test=0.9 validation=0.5"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("ui"))
    workspace = Workspace(study.workspace)
    update(MadeUp(workspace, "earlier benchmark").sweep("earlier", {"old": 0.7}), workspace)
    update(MadeUp(workspace).sweep("s", {"dropped": 0.99}), workspace)
    record = MadeUp(workspace).sweep("s", {"mine": MINE, "other": 0.2}, [NO_WARP, WEAK])
    for trial in record.entries[0].trials():
        workspace.pictures(trial.key).mkdir(parents=True)
        cv2.imwrite(workspace.pictures(trial.key) / "made.png", np.zeros((30, 77), np.uint8))
        result = Workspace(workspace.root).result(trial.results[0])
        info = result.info.model_copy(update={"curves": {"loss": {1: 2.0, 2: 1.0}}})
        write_result(result.path, info, pq.read_table(result.path).to_pydict())
    update(record, workspace)
    return study


@pytest.fixture(scope="module")
def link(study):
    with study.start("ui", "--port", str(free_port()), "--no-browser", stderr=None) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGTERM)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        # No name resolves, so a page that tried to leave this machine could not.
        only_here = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[only_here])


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1600, "height": 900})
    context.set_default_timeout(PATIENCE)
    yield context.new_page()
    context.close()


def column(page, name):
    """The cells of a column from the top, which is not their order in the document."""
    cells = page.locator(f'[role=gridcell][col-id="{name}"]')
    return sorted(cells.all(), key=lambda cell: cell.bounding_box()["y"])


def texts(page, name):
    return [cell.inner_text().strip() for cell in column(page, name)]


def names_once_shown(page, first):
    page.locator('[role=gridcell][col-id="metrics.`val/top1`"]').first.wait_for()
    page.get_by_role("link", name=first, exact=True).wait_for()
    return [cell.get_by_role("link").inner_text() for cell in column(page, "attributes.`Run Name`")]


def follow_leaderboard(page, study, name):
    study.call("leaderboard")
    page.goto((study.workspace / "leaderboard/index.html").as_uri())
    row = page.get_by_role("row").filter(has_text="mine").first
    page.goto(row.get_by_role("link", name=name).first.get_attribute("href"))


def test_the_printed_link_opens_on_the_configurations_with_their_scores(page, study, link):
    page.goto(link)
    names = names_once_shown(page, BEST)
    assert names == [BEST, SECOND, "other test=0.2"]
    found = runs(Workspace(study.workspace))
    for metric in ("val/top1", "test/top1", "test/top5"):
        shown = list(map(float, texts(page, f"metrics.`{metric}`")))
        assert shown == pytest.approx([found[name].data.metrics[metric] for name in names])
    assert texts(page, "params.`validation`") == ["0.95", "0.5", "-"]
    assert texts(page, "tags.`writerid.recommended`") == ["for mine", "-", "for other"]
    expect(column(page, "params.`validation`")[0]).to_be_in_viewport(ratio=0.99)
    name = page.get_by_role("link", name=BEST, exact=True)
    assert name.evaluate("it => it.scrollWidth <= it.clientWidth")
    expect(name).to_be_in_viewport(ratio=0.99)

    page.get_by_role("link", name="Experiments").first.click()
    page.get_by_role("link", name="earlier benchmark").click()
    assert names_once_shown(page, "old test=0.7") == ["old test=0.7"]


def test_a_port_that_is_taken_is_refused(study, link):
    port = urlsplit(link).port
    assert f"Port {port} is in use" in study.call("ui", "--port", str(port), status=2)[1]


@pytest.mark.parametrize(
    ("headers", "status"),
    [({}, 200), ({"Host": "a.invalid"}, 403), ({"Origin": "http://a.invalid"}, 403)],
)
def test_mlflow_still_refuses_other_hosts_and_origins(link, headers, status):
    with closing(HTTPConnection(urlsplit(link).netloc)) as connection:
        path, kind = "/api/2.0/mlflow/experiments/search", {"Content-Type": "application/json"}
        connection.request("POST", path, '{"max_results": 1}', kind | headers)
        assert connection.getresponse().status == status


def test_a_row_s_link_leads_to_runs_that_mlflow_compares_by_top1(page, study, link):
    follow_leaderboard(page, study, "MLflow")
    assert page.url.startswith(link.partition("/#")[0])
    names = names_once_shown(page, BEST)
    assert names == [BEST, SECOND]
    for name in names:
        page.get_by_role("row").filter(has_text=name).get_by_role("checkbox").check()
    page.get_by_role("button", name="Compare", exact=True).click()
    page.get_by_text("Comparing 2 Runs").first.wait_for()
    page.get_by_role("link", name="test/top1").first.wait_for()
    # The metrics' names are one grid, and their values another.
    metrics, values = (each.split() for each in page.get_by_role("grid").all_inner_texts())
    shown = sorted(map(float, values[2 * metrics.index("test/top1") :][:2]))
    found = runs(Workspace(study.workspace))
    scores = sorted(found[name].data.metrics["test/top1"] for name in names)
    assert shown == pytest.approx(scores, abs=0.001)


def test_an_entry_leads_to_its_winner_s_curves_and_pictures(page, study, link):
    follow_leaderboard(page, study, "winners")
    page.get_by_text("epoch/loss/fold_0").first.wait_for()
    expect(page.get_by_role("link", name=BEST, exact=True)).to_have_count(1)
    expect(page.get_by_role("link", name=SECOND, exact=True)).to_have_count(0)

    entry = runs(Workspace(study.workspace))["mine"].info
    page.goto(f"{link.partition('#')[0]}#/experiments/{entry.experiment_id}/runs/{entry.run_id}")
    curves, pictures = (
        page.get_by_role("link", name=name, exact=True).evaluate("it => it.href")
        for name in ("curves", "pictures")
    )
    page.goto(curves)
    page.get_by_text("epoch/loss/fold_0").first.wait_for()
    page.goto(pictures)
    page.wait_for_function("[...document.images].some(it => it.naturalWidth == 77)")
