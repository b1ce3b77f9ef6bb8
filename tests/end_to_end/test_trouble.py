"""Bad input, failed trials and interruptions."""

import re
import signal

import psutil
import pytest

from tests.end_to_end.program import Study
from tests.fitting import SMALL, TINY_ENCODER
from writerid_bench.workspace.workspace import Workspace

SVM = {"method": "style_svm"}
ENCODER = {"method": "diffusion_encoder", **TINY_ENCODER, "diffusion_weight": 0}


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"methods": [SVM | {"topcis": 3}]}, "line 1: .*Did you mean 'topics'"),
        ({"methods": [ENCODER | {"backbone": "mobilnetv2_100"}]}, "Did you mean 'mobilenetv2_100'"),
        ({"dataset": {"format": "ahawp", "path": "absent"}}, "no folder .*absent; give"),
        ({"protocol": {"folds": 4}}, r"4 pages.*`protocol: \{split: page\}` fits"),
        ({"resources": {"cpus_per_trial": 9999}}, "Lower or remove"),
    ],
)
def test_bad_input_exits_2_before_ray_starts(study, change, message):
    study.write(**{"dataset": SMALL, "methods": [SVM]} | change)
    out, err = study.run(status=2)
    assert re.search(message, err)
    assert "Traceback" not in err
    assert not out
    assert not study.audit_log.exists() or "127.0.0.1" not in study.audit_log.read_text()


def test_failed_trials_leave_the_others_whole(study):
    more_clusters_than_samples = SVM | {"styles": "kmeans", "topics": {"grid": [4, 500]}}
    study.write(
        dataset=SMALL, methods=[more_clusters_than_samples, ENCODER | {"learning_rate": 1e4}]
    )
    _, err = study.run(status=1)
    assert "3 run, 0 cached, 6 failed" in err
    assert [(row["params"]["topics"], row["n_test"]) for row in study.results()] == [(4, 48)] * 3

    runs = {run.info.run_name: run for run in study.runs()}
    assert runs.pop("style_svm topics=4").info.status == "FINISHED"
    assert {run.info.status for run in runs.values()} == {"FAILED"}
    assert [name for name, run in runs.items() if "test/top1" in run.data.metrics] == ["style_svm"]
    for name, cause in (
        ("style_svm topics=500", "n_clusters=500"),
        ("diffusion_encoder (fixed)", "diverged"),
    ):
        assert re.search(f"(?s)Traceback.*{cause}", runs[name].data.tags["writerid.error"])
        assert study.mlflow.list_artifacts(runs[name].info.run_id)[0].path == "traceback.txt"


def test_one_command_trains_a_source_and_fine_tunes_it_though_mlflow_is_damaged(study):
    study.write(name="source", dataset=SMALL | {"seed": 1}, methods=[ENCODER])
    (study.folder / "sweep.yaml").rename(study.folder / "source.yaml")
    study.write(dataset=SMALL, methods=[ENCODER | {"init_from": "source/diffusion_encoder"}])
    Workspace(study.workspace).create()
    (study.workspace / "mlflow.db").write_text("not a database" * 99)
    _, err = study.call("run", "source.yaml", "sweep.yaml", "--folds", "0")
    assert re.search(r"MLflow is behind.*mlflow\.db.*Delete it", err)
    assert [row["params"]["init_from"] for row in study.results()] == [
        None,
        "source/diffusion_encoder",
    ]


def until(process, text):
    assert any(text in line for line in process.stderr), f"never saw '{text}'"


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupted_trial_continues_from_its_last_epoch(study, number, status):
    study.write(dataset=SMALL, methods=[ENCODER | {"epochs": 30}], resources={"cpus_per_trial": 1})
    with study.start("run", "sweep.yaml", "--folds", "0") as process:
        until(process, "epoch 2,")
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == status
    assert not psutil.wait_procs(family, timeout=10)[1]
    assert [run.info.status for run in study.runs()] == ["KILLED"]

    if number == signal.SIGINT:
        _, err = study.run("--folds", "0")
        assert "epoch 2," not in err
        assert "epoch 30," in err
        assert {run.info.status for run in study.runs()} == {"FINISHED"}
