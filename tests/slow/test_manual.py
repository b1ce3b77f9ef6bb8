"""The examples of the pages on Python, models and the report, as one user's afternoon."""

import json
import os
import shlex
import subprocess
import sys
from itertools import product
from pathlib import Path

import cv2
import pytest

from tests.end_to_end.program import Study
from tests.inference.exporting import new_page
from tests.manual import blocks
from writerid_bench import InputError, load_results, run_sweep
from writerid_bench.inference.variants import joined

STATE = """
import logging, os, signal, sys
def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return handlers, sys.stdout, sys.stderr, sys.excepthook, os.getcwd(), logging.root.handlers[:]
before = state()
"""


def python(study, *code):
    """As in a notebook, where nothing has told MLflow to keep to itself."""
    quieting = ("MLFLOW_", "DO_NOT_TRACK", "PYTEST_", "CI", "GITHUB_ACTIONS")
    plain = {name: value for name, value in os.environ.items() if not name.startswith(quieting)}
    paths = [str(Path(__file__).parents[1] / "end_to_end/audit"), *sys.path]
    plain |= {"PYTHONPATH": os.pathsep.join(paths), "AUDIT_LOG": str(study.audit_log)}
    command = [sys.executable, "-c", "\n".join(code)]
    done = subprocess.run(command, cwd=study.folder, env=plain, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("manual"))
    (study.folder / "scans").mkdir()
    cv2.imwrite(str(study.folder / "scans" / "letter.png"), new_page(writers=1)[0][-1])
    (study.folder / "unsorted").mkdir()
    for writer, page in product(range(3), range(3)):
        words = new_page(writers=7, words=16, page=page)[0][16 * (4 + writer) :][:16]
        cv2.imwrite(str(study.folder / f"unsorted/{writer}-{page}.png"), joined(words))
    running, reading, _ = blocks("python", "docs/python.md#The Python API")
    unchanged = "assert state() == before, (state(), before); print('and then')"
    assert python(study, STATE, running, unchanged, reading).startswith("and then\n")
    for block in blocks("sh", "docs/models.md", "docs/reports.md#`report`"):
        for line in block.splitlines():
            study.call(*shlex.split(line, comments=True)[1:])
    return study


def test_the_frame_holds_what_the_command_prints(study):
    frame, listed = load_results(study.workspace), study.results()
    assert frame[list(listed[0])].to_dict("records") == listed
    assert set(frame["params.topics"]) == {row["params"]["topics"] for row in listed}
    samples = load_results(study.workspace, samples=True)
    assert samples.groupby("id").size().to_dict() == {row["id"]: row["n_test"] for row in listed}


def test_mlflow_and_python_give_the_command_s_answer_and_call_no_one(study):
    (answer,) = json.loads(study.call("identify", "model", "scans", "--format", "json")[0])
    study.audit_log.write_text("")
    as_mlflow, as_python = (
        blocks("python", "docs/models.md")[1],
        blocks("python", "docs/python.md")[2],
    )
    best = "print(predictions.writer[0], predictions.score[0])"
    lines = python(study, as_mlflow, best, as_python).splitlines()
    assert lines[-2:] == [f"{answer['writer']} {answer['candidates'][0]['score']}"] * 2
    assert not study.audit_log.read_text().replace("socket.bind ::1\n", "")
    suffixes = {file.suffix for file in (study.folder / "model").iterdir()}
    assert suffixes == {"", ".json", ".safetensors", ".txt"}


def test_the_grouping_example_sorts_pages_by_new_writers_into_their_hands(study):
    groups = "print(sorted(pages.groupby('hand').image.agg(lambda names: ''.join(names.str[9]))))"
    said = python(study, blocks("python", "docs/models.md")[0], groups)
    assert said.splitlines()[-1] == "['000', '111', '222']"


def test_the_report_is_among_the_entry_s_artifacts(study):
    (run,) = (run for run in study.runs() if run.data.tags["writerid.kind"] == "entry")
    stored = {each.path for each in study.mlflow.list_artifacts(run.info.run_id, "report")}
    assert stored == {f"report/{file.name}" for file in study.folder.glob("report/[!.]*")}
    assert "report/warps.png" in stored


def test_a_mistake_in_a_mapping_is_named_before_any_work(tmp_path):
    with pytest.raises(InputError, match=r"sweep\.methods\.0\.topic: .*Did you mean 'topics'"):
        run_sweep({"name": "a", "methods": [{"method": "style_svm", "topic": 3}]}, tmp_path / "w")
    assert not list(tmp_path.iterdir())
