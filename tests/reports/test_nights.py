import errno
import json
import re
import sys
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.reports.made_up import MadeUp
from tests.reports.sites import TABLES, Site
from writerid_bench import output_folders
from writerid_bench.cli.leaderboard import write_leaderboard
from writerid_bench.errors import InputError
from writerid_bench.workspace.attempts import Attempt
from writerid_bench.workspace.workspace import Workspace


@pytest.fixture
def night(workspace):
    def regenerated(day, benchmark="first", **entries):
        MadeUp(workspace, benchmark).sweep("s", entries)
        return Site.of(workspace, day)

    return regenerated


def test_what_moved_is_told_from_noise(night):
    night(1, fell=0.9, rose=0.5, wobbled=0.7, same=0.6, dropped=0.4)
    site = night(2, fell=0.55, rose=0.85, wobbled=0.701, same=0.6, added=0.3)
    assert site.verdicts == {
        **{"s/fell": "regression", "s/rose": "gain", "s/wobbled": "not significant"},
        **{"s/dropped": "no longer scored", "s/added": "new"},
    }
    assert "regression</span>" in site.text("index.html")
    site = night(3, fell=0.55, rose=0.85, wobbled=0.701, same=0.6, added=0.3)
    assert site.verdicts == {"s/fell": "below its best"}


def test_a_slow_decline_fails_until_it_is_accepted(night, workspace):
    def lose(day):
        """Two more test samples go wrong."""
        path = workspace.result_path(next(workspace.records()[0].entries[0].trials()).results[0])
        table = pq.read_table(path)
        ranks = table["rank"].to_numpy().copy()
        ranks[np.flatnonzero(ranks == 1)[:2]] = 2
        column = table.schema.get_field_index("rank")
        pq.write_table(table.set_column(column, table.field(column), [ranks]), path)
        return Site.of(Workspace(workspace.root), day)

    best = night(1, a=0.9).entries["a"]["top1"]
    moves = [lose(day).moves[0] for day in range(2, 12)]
    assert [moves[0].verdict, moves[-1].verdict] == ["not significant", "below its best"]
    assert "regression" not in {move.verdict for move in moves}
    assert (moves[-1].before, moves[-1].since.day, moves[-1].failed) == (best, 1, True)

    fresh = Workspace(workspace.root)
    with pytest.raises(InputError, match=r"--accept b: .*\n  s/a"):
        Site.of(fresh, 11, accepted=["b"])
    assert Site.of(fresh, 11, accepted=["s/a"]).moves == Site.of(fresh, 11).moves == []
    assert lose(12).verdicts == {"s/a": "not significant"}


def test_lost_results_fail_every_night_but_a_removed_entry_does_not(night, workspace):
    night(1, lost=0.9, removed=0.8)
    record = MadeUp(workspace, "first").sweep("s", {"lost": 0.9})
    workspace.result_path(record.trials()[0].results[0]).unlink()
    fresh = Workspace(workspace.root)
    failed = {move.name: move.failed for move in Site.of(fresh, 2).moves}
    assert failed == {"s/lost": True, "s/removed": False}
    assert Site.of(fresh, 9).verdicts["s/lost"] == "results lost"
    assert not any(move.failed for move in Site.of(fresh, 9, accepted=["s"]).moves)
    assert not any(move.failed for move in Site.of(fresh, 10).moves)


def test_regenerating_confirms_no_score(workspace):
    MadeUp(workspace).sweep("s", {"a": 0.9})
    ran = datetime(2030, 1, 1, tzinfo=UTC)
    fields = {"sweep": "s", "declared": "s", "origin": None, "confirmed": {"a": ran}}
    good = Site.of(workspace, 1, attempts={"s": Attempt(time=ran, outcome="finished", **fields)})
    tables = [good.text(name) for name in TABLES]
    refused = Attempt(time=ran.replace(day=5), outcome="refused", **fields)
    site = Site.of(workspace, 5, attempts={"s": refused})
    assert "confirmed <time>2030-01-01</time>" in (page := site.text("index.html"))
    assert "The last run of this sweep failed" in page
    assert "No score has moved" not in page
    assert list(json.loads(site.text("history.json"))["series"][0]["nights"]) == ["2030-01-01"]
    assert [site.text(name) for name in TABLES] == tables


def test_regenerating_on_the_same_day_keeps_yesterday_s_baseline(night):
    night(1, a=0.9)
    for score in (0.5, 0.5, 0.51):
        (move,) = night(2, a=score).moves
        assert (move.verdict, move.since.day) == ("regression", 1)
    assert night(2, a=0.9).verdicts == {}


def test_a_drop_within_one_day_is_a_regression_too(night):
    night(1, a=0.9)
    assert night(1, a=0.5).verdicts == night(1, a=0.5).verdicts == {"s/a": "regression"}


def test_an_entry_that_missed_a_night_is_held_to_its_last_score(night):
    night(1, a=0.9)
    night(2, b=0.9)
    assert night(3, a=0.5, b=0.9).verdicts == {"s/a": "regression"}


def test_new_entries_are_marked_on_the_first_day_too(night):
    def marked(site):
        return re.findall(r'<bdi>(\w+)</bdi>\s*<span class="tag">new', site.text("index.html"))

    assert marked(night(1, a=0.9)) == ["a"]
    assert marked(night(1, a=0.9, b=0.5)) == marked(night(1, a=0.9, b=0.5)) == ["b"]
    assert marked(night(2, a=0.9, b=0.5, c=0.3)) == ["c"]
    assert marked(night(3, a=0.9, b=0.5, c=0.3)) == []


def test_a_changed_benchmark_is_not_a_regression(night):
    night(1, a=0.9)
    assert [move.verdict for move in night(2, "second", a=0.5).moves] == ["no longer scored", "new"]


def test_the_history_keeps_each_day_s_last_score(night):
    first = night(1, a=0.9).entries["a"]["top1"]
    night(5, a=0.3)
    site = night(5, a=0.6)
    (series,) = json.loads(site.text("history.json"))["series"]
    assert series["nights"] == {"2030-01-01": first, "2030-01-05": site.entries["a"]["top1"]}
    assert f"2030-01-01: {100 * first:.1f}%" in site.text("index.html")
    assert site.text("history.csv").splitlines()[1] == f"first,s,a,none,2030-01-01,{first}"


@pytest.mark.parametrize("name", ["index.html", "history.json", "thesis.tex"])
def test_a_folder_that_is_not_a_leaderboard_is_left_alone(night, tmp_path, name):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / name).write_text('{"format": 1}')
    with pytest.raises(InputError, match="not a leaderboard"):
        night(1, a=0.9)
    assert Site(tmp_path / "site", []).files() == {name: b'{"format": 1}'}


def test_files_that_were_put_beside_the_site_stay(night):
    site = night(1, a=0.9)
    (site.path / "CNAME").write_text("mine")
    assert list(night(2, b=0.9).entries) == ["b"]
    assert site.text("CNAME") == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux exchanges folders")
def test_the_whole_folder_is_exchanged_and_keeps_its_permissions(night, tmp_path):
    site = night(1, a=0.9)
    site.path.chmod(0o750)
    before = site.path.stat()
    after = night(2, a=0.9).path.stat()
    assert after.st_ino != before.st_ino
    assert after.st_mode == before.st_mode
    assert {path.name for path in tmp_path.iterdir()} == {"site", "workspace"}


@pytest.mark.parametrize("library", [object(), SimpleNamespace(renameat2=lambda *_: -1)])
def test_a_folder_that_cannot_be_exchanged_stays_and_gets_the_new_files(
    night, tmp_path, monkeypatch, library
):
    inode = night(1, a=0.9).path.stat().st_ino
    monkeypatch.setattr(output_folders, "ctypes", SimpleNamespace(CDLL=lambda _: library))
    site = night(2, b=0.9)
    assert (list(site.entries), site.path.stat().st_ino) == (["b"], inode)
    assert not list(tmp_path.rglob(".writerid-bench-*"))


@pytest.mark.parametrize("shared", [False, True])
def test_a_failure_while_writing_leaves_the_old_site_whole(night, monkeypatch, shared):
    site, write = night(1, a=0.9), Path.write_text
    if shared:
        (site.path / "CNAME").touch()
    before = site.files()

    def fill_the_disk(path, text, *args, **options):
        if r"\begin{table}" in text:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, text, *args, **options)

    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        night(2, a=0.5)
    assert site.files() == before


def test_the_workspace_is_never_published_with_the_site(tmp_path):
    with pytest.raises(InputError, match="would be published"):
        write_leaderboard(tmp_path / "writerid-runs", tmp_path, "http://127.0.0.1:9")
    assert not list(tmp_path.iterdir())


def test_parameters_that_only_share_a_plotted_name_are_not_plotted(workspace):
    odd = [{"test": 0.5, "topics": topics, "backbone": ["a"]} for topics in (0, None, "many")]
    MadeUp(workspace).sweep("own", {"odd": odd})
    Site.of(workspace, day=1)
    (page,) = workspace.root.parent.rglob("index.html")
    assert "By topic count" not in page.read_text()
