"""A workspace that version 0.1.0 wrote. Its archive also holds the sweeps and what was printed."""

import json
import shutil
from datetime import date
from pathlib import Path

import cv2
import pyarrow.parquet as pq
import pytest

from tests.end_to_end.program import Study
from tests.inference.exporting import new_page
from tests.tracking.mirrors import client_of
from writerid_bench import InputError, load_model, load_results
from writerid_bench.evaluation.result_rows import result_rows, sample_rows
from writerid_bench.evaluation.selection import Scoreboard, entries_of
from writerid_bench.methods.plugins import find_method
from writerid_bench.reports.leaderboard.site import SiteFolder, regenerate
from writerid_bench.tracking.download import download_workspace
from writerid_bench.workspace.records import Pruned
from writerid_bench.workspace.results import INFO
from writerid_bench.workspace.workspace import Workspace
from writerid_bench.workspace.writer import stored_fit


@pytest.fixture
def study(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "1/study.tar.xz", tmp_path, filter="data")
    return Study(tmp_path)


def assert_as_printed(workspace, study):
    """Later versions may add fields, and will have other code."""
    rows = result_rows(workspace, controls=True)
    for name, now in (("results", rows), ("samples", list(sample_rows(workspace, rows)))):
        then = json.loads((study.folder / f"{name}.json").read_text())
        fields = then[0].keys() - {"current_code"}
        assert [{key: row[key] for key in fields} for row in now] == [
            {key: row[key] for key in fields} for row in then
        ]


def test_every_result_and_sample_reads_as_it_did(study):
    assert_as_printed(Workspace(study.workspace), study)


def test_its_models_pictures_failures_and_pruned_trials_open(study):
    workspace = Workspace(study.workspace)
    boards = [Scoreboard(record, workspace) for record in workspace.records()]
    done = [t for b in boards for t in b.record.trials() if t.results[0] in b.results]
    assert all(stored_fit(workspace, trial.key).model for trial in done)
    pictures = [file for trial in done for file in workspace.pictures(trial.key).glob("*.png")]
    assert {cv2.imread(str(file)).shape for file in pictures} == {(4, 4, 3)}
    assert {each.reason for b in boards for each in b.failures.values()} == {"ValueError: no skill"}
    listed = [each for b in boards for entry in b.record.entries for each in entry.pruned]
    stored = [Pruned.read(file) for file in (study.workspace / "pruned").iterdir()]
    assert stored
    assert sorted(map(repr, stored)) == sorted(map(repr, listed))


def test_its_mlflow_store_opens_and_holds_the_same_results(study):
    copy = Workspace(study.folder / "copy")
    download_workspace(client_of(Workspace(study.workspace)).tracking_uri, copy)
    assert_as_printed(copy, study)


def test_its_leaderboard_carries_on_and_its_entry_exports(study):
    site = SiteFolder(study.workspace / "leaderboard")
    assert regenerate(Workspace(study.workspace), site, date.max) == []
    study.call("export", "style_svm", "--out", "model")
    (answer,) = load_model(study.folder / "model").identify(new_page(1, 1)[0])
    assert answer.candidates[0].writer == "synthetic-0-0000"


def test_its_user_s_method_is_recognised_and_its_results_are_from_earlier_code(study):
    entries = entries_of(Workspace(study.workspace))
    codes = [each.code(c) for each in entries if (c := each.board.recommended(each.entry))]
    own = [code for code in codes if code.own]
    assert own
    assert all(code.has_source_of(find_method("plain.py:Plain", study.folder)()) for code in own)
    assert not any(code.is_current for code in codes)


@pytest.mark.parametrize("pattern", ["workspace.json", "sweeps/*.json", "results/*.parquet"])
def test_a_newer_format_is_refused(study, pattern):
    def newer(content):
        return json.dumps(json.loads(content) | {"format": 2})

    for file in study.workspace.glob(pattern):
        if file.suffix == ".json":
            file.write_text(newer(file.read_bytes()))
        else:
            table = pq.read_table(file)
            info = newer(table.schema.metadata[INFO])
            pq.write_table(table.replace_schema_metadata({INFO: info}), file)
    with pytest.raises(InputError, match=r"stored format 2.*Upgrade writerid-bench"):
        load_results(study.workspace)
