"""Whatever cuts a sweep short, running it again ends as an undisturbed run does."""

import os
import re
import shutil
import signal
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.end_to_end.program import Study
from tests.fitting import SMALL
from tests.slow.nodes import PATIENCE, cluster, family_of, kill_node, lines, wait_until

SWEEP = {
    "dataset": SMALL,
    "protocol": {"folds": 2},
    "methods": [{"method": "observed.py:Gated", "number": {"grid": [0, 1, 2]}}],
}


def prepared(folder, monkeypatch):
    (study := folder / "study").mkdir()
    shutil.copy(Path(__file__).with_name("observed.py"), study)
    monkeypatch.setenv("OBSERVED", str(folder))
    Study(study).write(**SWEEP)
    return Study(study)


def ending(study):
    runs = [(run.info.run_name, run.info.status, run.data.metrics) for run in study.runs()]
    scores = sorted((name, status, found.get("test/top1")) for name, status, found in runs)
    return study.results("--samples", "--controls"), scores


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        study = prepared(tmp_path_factory.mktemp("undisturbed"), patch)
        study.run()
    samples, scores = ending(study)
    assert [status for _, status, _ in scores] == ["FINISHED"] * 5
    return study, (samples, scores)


@pytest.fixture
def study(tmp_path, monkeypatch):
    return prepared(tmp_path, monkeypatch)


@pytest.fixture
def recovers(study, undisturbed, tmp_path):
    def check(*options):
        (tmp_path / "gate").unlink(missing_ok=True)
        models = study.written("models") if (study.workspace / "models").exists() else {}
        study.run(*options)
        assert ending(study) == undisturbed[1]
        whole = {path: time for path, time in models.items() if not path.name.startswith(".")}
        assert whole.items() <= study.written("models").items()

    return check


@contextmanager
def held(study, *options):
    """A run whose first trials have finished, and the process of the one that hangs."""
    observed = study.folder.parent
    (observed / "gate").touch()
    with study.start("run", "sweep.yaml", *options) as process:
        try:
            wait_until(lambda: lines(observed / "held") or process.poll() is not None)
            assert process.poll() is None, process.stderr.read()
            wait_until(lambda: len(list(study.workspace.glob("results/*.parquet"))) >= 3)
            family = family_of(process)
            yield process, psutil.Process(int(lines(observed / "held")[0]))
            process.out, process.err = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    assert not [each for each in psutil.wait_procs(family, timeout=15)[1] if alive(each)]


def alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def fits(study):
    return Counter(lines(study.folder.parent / "fits"))


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_signal(study, recovers, number, status):
    with held(study) as (process, _):
        if number == signal.SIGINT:
            # A terminal sends it to every process in the driver's group.
            for each in family_of(process)[1:]:
                if os.getpgid(each.pid) == os.getpgid(process.pid):
                    each.send_signal(number)
        (raylet,) = [each for each in family_of(process) if each.name() == "raylet"]
        scratch = Path(re.search(r"--temp_dir=(\S+)", " ".join(raylet.cmdline()))[1]).parent
        assert scratch.stat().st_mode & 0o077 == 0
        process.send_signal(number)
    assert not scratch.exists()
    assert process.returncode == status
    assert "Traceback" not in process.err
    if number != signal.SIGKILL:
        assert "RUNNING" not in {run.info.status for run in study.runs()}
    recovers()


def test_a_killed_worker(study, recovers, tmp_path):
    with held(study) as (process, worker):
        worker.kill()
        (tmp_path / "gate").unlink()
    assert process.returncode == 0
    assert "trying again" in process.err
    assert process.out.lstrip().startswith("sweep on synthetic")
    assert sorted(fits(study).values()) == [1, 1, 1, 1, 1, 2]
    recovers()


def test_a_worker_that_is_lost_again_and_again(study, recovers, tmp_path):
    with held(study, "--folds", "0", "--set", "resources.retries=1") as (process, worker):
        worker.kill()
        wait_until(lambda: len(lines(tmp_path / "held")) == 2)
        psutil.Process(int(lines(tmp_path / "held")[1])).kill()
    assert process.returncode == 1
    assert "worker died" in process.err
    recovers()


def test_a_lost_node(study, recovers, tmp_path, monkeypatch):
    with cluster(monkeypatch, study.folder) as ray:
        nodes = [ray.add_node(cpus=1) for _ in range(2)]
        with held(study, "--address", ray.address) as (process, worker):
            kill_node(next(node for node in nodes if worker in family_of(node)))
            (tmp_path / "gate").unlink()
        assert process.returncode == 0, process.err
        assert sorted(fits(study).values()) == [1, 1, 1, 1, 1, 2]
        recovers("--address", ray.address)


def test_a_hung_trial(study, recovers):
    with held(study, "--set", "resources.time_limit_seconds=10") as (process, worker):
        worker.suspend()
    assert process.returncode == 1
    assert "time limit of 10 seconds" in process.err
    assert set(fits(study).values()) == {1}, "it would only hang again"
    recovers()


def test_a_full_disk(study, recovers, undisturbed):
    """The workspace is a small file system, whose content is copied out when the run ends."""
    stored = [undisturbed[0].workspace / part for part in ("cache", "models")]
    size = sum(file.stat().st_size for part in stored for file in part.rglob("*.*"))
    script = (
        f"mkdir writerid-runs && mount -t tmpfs -o size={size} none writerid-runs && "
        '"$@"; status=$?; cp -a writerid-runs kept; exit $status'
    )
    _, err = study.run(before=["unshare", "-rm", "sh", "-c", script, "full"], status=1)
    assert "the disk is full" in err
    assert "Traceback" not in err
    (study.folder / "kept").replace(study.workspace)
    recovers()


def test_truncated_files(study, recovers, undisturbed):
    shutil.copytree(undisturbed[0].workspace, study.workspace)
    for pattern in ("results/*", "cache/stages/*", "cache/images/*", "sweeps/*"):
        for file in study.workspace.glob(pattern):
            os.truncate(file, file.stat().st_size // 2)
    recovers()
    assert not fits(study)


def test_two_sweeps_started_at_once_on_a_new_workspace(study, recovers):
    processes = [study.start("run", "sweep.yaml") for _ in range(2)]
    messages = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], messages
    assert not any("behind" in message for message in messages)
    before = fits(study)
    recovers()
    assert fits(study) == before
