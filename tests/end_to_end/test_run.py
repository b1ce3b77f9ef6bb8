"""One sweep of both families, on real Ray and into real MLflow."""

import csv
import io
import json
import os
import pty
import re
import shutil
import signal
import socket
from collections import defaultdict
from contextlib import suppress
from statistics import fmean
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from tests.end_to_end.program import Study
from tests.fitting import SMALL, TINY_ENCODER
from writerid_bench.workspace.workspace import Workspace

WARPS = [{"alpha": 0}, {"alpha": 90, "sigma": 5}]
SWEEP = {
    "name": "both",
    "dataset": SMALL,
    "test_warp": WARPS,
    "resources": {"cpus_per_trial": 1},
    "methods": [
        {"method": "style_svm", "name": "svm", "topics": {"grid": [3, 6]}, "C": {"grid": [1, 10]}},
        {"method": "diffusion_encoder", "name": "net", **TINY_ENCODER, "warp": WARPS[1]},
    ],
}
STRACE = ["strace", "-fqq", "--seccomp-bpf", "-e", "trace=connect,bind,sendto", "-o", "strace.log"]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("first"))
    study.write(**SWEEP)
    return study, *study.run(before=STRACE if shutil.which("strace") else ())


@pytest.fixture(scope="module")
def study(first):
    return first[0]


@pytest.fixture
def copy(study, tmp_path):
    return Study(shutil.copytree(study.folder, tmp_path / "copy"))


def test_it_closes_with_a_table_and_the_next_command(first):
    _, out, err = first
    assert re.findall(r"^(svm|net) +(none|90/5) .* 3/3", out, re.MULTILINE) == [
        (entry, warp) for entry in ("svm", "net") for warp in ("none", "90/5")
    ]
    assert out.lstrip().startswith("both on synthetic")
    assert "[15/15]" in err
    assert "writerid-bench ui" in err
    assert "\x1b" not in out + err


def test_results_follow_the_contract(study):
    rows = study.results()
    assert len({row["id"] for row in rows}) == len(rows) == 30
    assert sum(row["selected"] for row in rows) == 12
    assert rows[0]["test_warp"] == {"alpha": 0, "sigma": None}
    assert list(rows[0]["by_length"]) == list("12345678")
    assert all(row["fit_seconds"] > 0 and "synthetic" in row["benchmark"] for row in rows)
    for row in rows:
        rivals = [r for r in rows if (r["entry"], r["fold"]) == (row["entry"], row["fold"])]
        winner = max(rivals, key=lambda rival: rival["val_top1"])
        assert row["selected"] == (row["params"] == winner["params"])


def accuracies(samples):
    ranks = [int(sample["rank"]) for sample in samples]
    return {f"top{k}": fmean(rank <= k for rank in ranks) for k in (1, 5)}


def test_metrics_from_the_samples_equal_those_in_results_and_mlflow(study):
    samples = defaultdict(list)
    for sample in csv.DictReader(
        io.StringIO(study.call("results", "--samples", "--format", "csv")[0])
    ):
        samples[sample["id"]].append(sample)
        assert (sample["rank"] == "1") == (sample["predicted"] == sample["writer"])
    rows = study.results()
    for row in rows:
        own = samples[row["id"]]
        assert (row["n_test"], row["top1"], row["top5"]) == (len(own), *accuracies(own).values())
        for length, shown in row["by_length"].items():
            words = [sample for sample in own if len(sample["text"]) == int(length)]
            assert shown == {"n": len(words), **accuracies(words)}

    children = [run for run in study.runs() if "mlflow.parentRunId" in run.data.tags]
    assert len(children) == (2 + 5) * 2
    for run in children:
        tags, params = run.data.tags, run.data.params
        own = [
            row
            for row in rows
            if (row["entry"], str(row["test_warp"]["alpha"]))
            == (tags["writerid.entry"], params["test_warp.alpha"])
            and (row["selected"] or tags["writerid.kind"] == "configuration")
            and all(
                params[name] == str(row["params"][name]) for name in {"C", "topics"} & set(params)
            )
        ]
        pooled = [sample for row in own for sample in samples[row["id"]]]
        groups = {"": pooled} | {f"/fold_{row['fold']}": samples[row["id"]] for row in own}
        groups |= {f"/length_0{n}": [s for s in pooled if len(s["text"]) == n] for n in range(1, 9)}
        assert len(groups) == 1 + 3 + 8
        for suffix, group in groups.items():
            for top, value in accuracies(group).items():
                assert run.data.metrics[f"test/{top}{suffix}"] == pytest.approx(value)
        assert run.data.metrics["val/top1"] == pytest.approx(fmean(row["val_top1"] for row in own))


def test_runs_carry_series_provenance_and_artifacts(study):
    runs, client = {run.info.run_name: run for run in study.runs()}, study.mlflow
    net = runs["net (fixed)"].info.run_id
    assert {run.info.status for run in runs.values()} == {"FINISHED"}
    assert [m.step for m in client.get_metric_history(net, "test/top1/by_length")] == [*range(1, 9)]
    assert [m.step for m in client.get_metric_history(net, "epoch/denoising_loss/fold_2")] == [1, 2]
    tags = runs["net (fixed)"].data.tags
    assert {"writerid.code", "writerid.fingerprint", "version.torch"} < set(tags)
    assert "1 of" in tags["writerid.hardware"]
    assert len(client.list_artifacts(net, "results")) == 3
    assert client.list_artifacts(net, "pictures/fold_0/seed_0")[0].path.endswith("denoised.png")
    assert client.list_artifacts(runs["both"].info.run_id)[0].path.endswith(".json")


def test_an_entry_s_compute_counts_each_of_its_shared_stages_once(copy):
    copy.call("leaderboard", "--out", "site")
    rows = csv.DictReader(
        (copy.folder / "site/leaderboard.csv").read_text("utf-8-sig").splitlines()
    )
    (shown,) = {float(row["seconds"]) for row in rows if row["entry"] == "svm"}
    results = Workspace(copy.workspace).all_results().values()
    own = [r.info for r in results if r.info.method == "style_svm" and not r.info.test_warp.alpha]
    stages = {key: seconds for info in own for key, seconds in info.stage_seconds.items()}
    assert len(stages) == 1 + 2 * 3 * 2, "features, and two topic counts in each fit and refit"
    assert shown == pytest.approx(sum(i.fit_seconds for i in own) + sum(stages.values()), abs=0.1)


def test_it_leaves_only_its_workspace_behind(study):
    assert {path.name for path in study.folder.iterdir() if path.suffix != ".log"} == {
        "sweep.yaml",
        "writerid-runs",
    }
    assert not study.written("cache/checkpoints")


def test_python_tries_no_address_but_loopback(study):
    attempts = set(study.audit_log.read_text().splitlines())
    assert "socket.bind 127.0.0.1" in attempts
    assert {attempt.partition(" ")[2] for attempt in attempts} <= {"127.0.0.1", "::1", "localhost"}


@pytest.mark.skipif(not shutil.which("strace"), reason="strace sees Ray's native processes too")
def test_no_process_tries_any_address_but_loopback(study):
    calls = [
        line for line in (study.folder / "strace.log").read_text().splitlines() if "AF_INET" in line
    ]
    hosts = {re.search(r'(?:inet_addr\(|AF_INET6, )"([^"]*)"', call)[1] for call in calls}
    assert any("connect(" in call for call in calls)
    assert hosts <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.mark.parametrize(("where", "identity"), [("study", "run_id"), ("copy", "run_name")])
def test_running_again_fits_nothing_and_adds_no_run(request, where, identity):
    """In a copied workspace, the MLflow runs get new ids with their artifacts' new location."""
    study = request.getfixturevalue(where)

    def state():
        runs = sorted(getattr(run.info, identity) for run in study.runs())
        return study.written("models"), study.written("results"), runs

    before = state()
    assert "0 run, 15 cached" in study.run()[1]
    assert state() == before


def test_one_more_value_and_one_more_warp_compute_only_what_is_new(copy):
    models, stages = copy.written("models"), copy.written("cache/stages")
    warps = json.dumps([*WARPS, {"alpha": 30, "sigma": 5}])
    _, err = copy.run("--set", "methods.0.C.grid=[1, 10, 30]", "--set", f"test_warp={warps}")
    assert "epoch" not in err
    assert len(copy.written("models").items() - models.items()) == 6
    assert len(copy.written("cache/stages").items() - stages.items()) == 2 * 2, "each with its time"
    assert len(copy.results()) == 21 * 3


def test_a_fresh_run_on_a_terminal_shows_bars_and_gives_identical_ranks(
    study, tmp_path, monkeypatch
):
    monkeypatch.setenv("TERM", "xterm")
    fresh, (screen, terminal), shown = Study(tmp_path), pty.openpty(), b""
    fresh.write(**SWEEP)
    with fresh.start("run", "sweep.yaml", stderr=terminal) as process:
        os.close(terminal)
        with suppress(OSError):
            while chunk := os.read(screen, 65536):
                shown += chunk
        assert "recommended" in process.stdout.read()
    os.close(screen)
    assert process.returncode == 0
    assert re.search(rb"trials .*15/15", shown)
    assert fresh.results("--samples") == study.results("--samples")


def test_ui_serves_the_runs_table_on_loopback_and_stops_whole(copy):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with copy.start("ui", "--port", str(port), "--no-browser") as process:
        try:
            address = process.stdout.readline().strip()
            site, experiment = re.fullmatch(r"(.*)/#/experiments/(\d+)/runs\?.*", address).groups()
            query = f"{site}/api/2.0/mlflow/experiments/get?experiment_id={experiment}"
            with build_opener(ProxyHandler({})).open(query) as reply:
                assert "synthetic" in json.load(reply)["experiment"]["name"]
            family = psutil.Process(process.pid).children(recursive=True)
            sockets = [each for member in family for each in member.net_connections()]
            assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 143
    assert not psutil.wait_procs(family, timeout=5)[1]
