"""Two nodes with two logical GPUs each, which see neither the workspace nor the weights."""

import shutil
from pathlib import Path

import pytest

from tests.end_to_end.program import Study
from tests.fitting import SMALL, TINY_ENCODER
from tests.manual import OWN_METHODS, blocks
from tests.slow.nodes import cluster, free_port, kill_node, lines, wait_until
from writerid_bench import source

ENCODER = TINY_ENCODER | {"diffusion_weight": 0, "epochs": 3}
FOUR_FOLDS = SMALL | {"pages": 4}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    studies, observed = tmp_path_factory.mktemp("studies"), tmp_path_factory.mktemp("observed")
    with pytest.MonkeyPatch.context() as patch, cluster(patch, studies) as ray:
        for _ in range(2):
            ray.add_node(cpus=3, gpus=2, OBSERVED=str(observed))
        yield ray, studies, observed


@pytest.fixture
def study(site, request):
    (folder := site[1] / request.node.name).mkdir()
    for file in Path(__file__).parent.glob("observed*.py"):
        shutil.copy(file, folder)
    return Study(folder)


def test_gpu_trials_take_all_four_slots_beside_a_classical_one(site, study):
    ray, _, observed = site
    entries = [{"method": f"observed.py:{name}"} for name in ("Slot", "Classical")]
    study.write(dataset=FOUR_FOLDS, methods=entries, resources={"time_limit_seconds": 120})
    shared = f"http://me:hunter2@127.0.0.1:{free_port()}"
    study.run("--address", ray.address, "--tracking-uri", shared)
    assert not [log for log in ray.logs() if b"hunter2" in log.read_bytes()]
    slots = {tuple(line.split()) for line in lines(observed / "slots")} - {("no", "GPU")}
    assert sorted(gpu for _, gpu in slots) == ["0", "0", "1", "1"]
    assert len({node for node, _ in slots}) == 2


def test_a_grid_gives_the_ranks_that_it_gives_on_one_machine(site, study):
    (study.folder / "slant.py").write_text(*blocks("python", OWN_METHODS))
    entries = [
        {"method": "diffusion_encoder", **ENCODER, "learning_rate": {"grid": [1e-3, 3e-3]}},
        {"method": "style_svm", "topics": {"grid": [3, 6]}},
        {"method": "slant.py:Slant"},
    ]
    study.write(dataset=SMALL, methods=entries, resources={"cpus_per_trial": 1})
    study.run("--address", site[0].address, "--folds", "0,1")
    study.run("--workspace", "here", "--folds", "0,1")
    samples = study.results("--samples")
    assert len(samples) == 5 * 2 * 48
    assert samples == study.results("--samples", "--workspace", "here")


def test_a_user_s_helpers_reach_nodes_that_cannot_see_them(site, study):
    shutil.copy(Path(__file__).parents[1] / "end_to_end/own_methods.py", study.folder)
    for helper in (study.folder / "helpers/extra.py", study.folder / "lib/late.py"):
        helper.parent.mkdir()
        helper.write_text("N = 1\n")
    study.write(dataset=SMALL, methods=[{"method": "own_methods.py:Sound"}])
    study.run("--address", site[0].address, "--folds", "0")
    assert [row["entry"] for row in study.results()] == ["Sound"]


def test_a_two_worker_trial_trains_one_model_and_scores_each_sample_once(site, study):
    ray, _, observed = site
    entry = {"method": "observed_team.py:Team", **ENCODER, "epochs": 6}
    study.write(dataset=SMALL, methods=[entry], resources={"gpus_per_trial": 2})
    _, err = study.run("--address", ray.address, "--folds", "0")
    (first, size, weights), (second, _, other_weights) = sorted(
        map(str.split, lines(observed / "team"))
    )
    assert (first, second, size, weights) == ("0", "1", "2", other_weights)
    assert err.count("epoch 6,") == len(study.results()) == 1
    samples = study.results("--samples")
    assert len({sample["sample"] for sample in samples}) == len(samples) == 48
    assert study.results()[0]["top1"] > 1.5 / 6


def test_the_gpus_of_a_lost_trial_come_free_for_its_retry(site, study):
    ray, _, observed = site
    entry = {"method": "observed.py:GatedTeam", "number": 2}
    study.write(dataset=SMALL, methods=[entry], resources={"gpus_per_trial": 3})
    (observed / "gate").touch()
    with study.start("run", "sweep.yaml", "--address", ray.address, "--folds", "0") as process:
        wait_until(lambda: len(lines(observed / "held")) == 3)
        for worker, name in ray.workers().items():
            if name.startswith("ray::Implicit") and "libtorch" in str(worker.memory_maps()):
                worker.kill()
        wait_until(lambda: len(lines(observed / "held")) == 6)
        (observed / "gate").unlink()
        assert "trying again" in process.stderr.read()
    assert process.returncode == 0
    wait_until(lambda: not ray.workers())


def test_what_the_cluster_can_never_give_is_refused(site, study):
    entry = {"method": "diffusion_encoder", **ENCODER}
    study.write(dataset=SMALL, methods=[entry], resources={"gpus_per_trial": 5})
    _, err = study.run("--address", site[0].address, status=2)
    assert "5 GPU, and Ray has 2 x (3 CPUs and 2 GPUs)" in err


def test_doctor_checks_every_node_and_gpu_and_reduces_across_them(site, study):
    out, _ = study.call("doctor", "--address", site[0].address)
    titles = [line.split()[0] for line in out.splitlines() if not line.startswith(" ")]
    assert titles == ["The"] * 3 + ["GPU"] * 4 + ["All"]
    assert out.count("images/s") == 4 * 4
    assert "over 4 processes" in out


def test_a_wrong_token_or_address_is_refused(site, study, monkeypatch):
    study.write(dataset=SMALL, methods=[{"method": "style_svm"}])
    assert "Cannot join" in study.run("--address", f"127.0.0.1:{free_port()}", status=2)[1]
    monkeypatch.setenv("RAY_AUTH_TOKEN", "wrong")
    assert "token" in study.run("--address", site[0].address, status=2)[1]


def test_a_node_with_other_code_is_refused_by_name(site, study, tmp_path):
    copy = shutil.copytree(source.ROOT / source.PACKAGE, tmp_path / source.PACKAGE)
    with (copy / "features/contour_directions.py").open("a") as file:
        file.write("OTHER_CODE = 1\n")
    node = site[0].add_node(1, 0, "--node-name=stale", PYTHONPATH=str(tmp_path))
    study.write(dataset=SMALL, methods=[{"method": "style_svm"}])
    _, err = study.run("--address", site[0].address, status=2)
    kill_node(node)
    assert err.count("The node ") == 1
    assert "The node stale (" in err
