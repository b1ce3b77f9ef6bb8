"""Arithmetic is decided once, whatever machine the work later meets."""

from copy import deepcopy
from itertools import islice

import numpy as np
import pytest

from tests.fitting import TINY_ENCODER, batch_of, fill, plan_of, trial_of
from tests.nn.networks import NETWORKS
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.fusion import Fusion
from writerid_bench.methods.probe.method import Probe
from writerid_bench.methods.word_networks.methods import FragNet, GrRnn
from writerid_bench.nn import precision
from writerid_bench.nn.parameters import trained_precisions
from writerid_bench.planning.pending_work import pending_work_of

PROBE = {"method": "probe", "backbone": "test_resnet", "channels": 8}
FUSION = {"method": "fusion", "backbone": "test_resnet", "texture": 0}
WORDS = {"channels": 2, "height": 16, "width": 32, "epochs": 2, "precision": "auto"}


@pytest.fixture
def move_to(monkeypatch):
    """Stands in for a CPU with or without native bfloat16, which any backbone would use."""

    def move_to(*, native):
        monkeypatch.setattr(precision, "bfloat16_suits_cpu", lambda network: native)

    return move_to


def precisions(plan):
    return {trial.configuration.params["precision"] for trial in plan.requested()}


@pytest.mark.parametrize("entry", [PROBE, FUSION], ids=["probe", "fusion"])
def test_the_driver_s_choice_is_in_params_and_in_every_key(entry, workspace, move_to):
    keys = []
    for native, chosen in [(True, "bfloat16"), (False, "float32")]:
        move_to(native=native)
        plan = plan_of(workspace, methods=[entry])
        assert precisions(plan) == {chosen}
        jobs = pending_work_of(plan, workspace).counted
        keys.append({key for job in jobs for key in (job.trial.key, *job.stages)})
    assert keys[0].isdisjoint(keys[1])


@pytest.mark.parametrize("native", [True, False])
def test_a_moved_workspace_resumes_and_a_new_sweep_decides_afresh(native, workspace, move_to):
    move_to(native=native)
    fill(workspace, folds=[0], methods=[PROBE])
    before = precisions(plan_of(workspace, methods=[PROBE]))
    move_to(native=not native)
    plan = plan_of(workspace, methods=[PROBE])
    assert (precisions(plan), pending_work_of(plan, workspace).cached) == (before, 1)
    assert precisions(plan_of(workspace, name="new", methods=[PROBE])).isdisjoint(before)
    assert precisions(plan_of(workspace, methods=[PROBE | {"precision": "float32"}])) == {"float32"}


def test_a_stage_obeys_its_arguments_on_any_cpu(dataset, move_to):
    def described(chosen, *, native):
        move_to(native=native)
        (stage,) = Probe(
            copies=0, backbone="test_resnet", pretrained=False, precision=chosen
        ).image_stages()
        (rows,) = stage.run({}, batch_of(islice(dataset.images, 2))).values()
        return rows.tobytes()

    assert described("bfloat16", native=True) == described("bfloat16", native=False)
    assert described("auto", native=True) == described("float32", native=False)
    assert described("bfloat16", native=True) != described("float32", native=True)


def test_auto_avoids_bfloat16_for_grouped_convolutions(monkeypatch):
    monkeypatch.setattr(precision, "cpu_has_bfloat16", lambda: True)
    assert Fusion(backbone="resnet18").for_machine().precision == "bfloat16"
    assert Fusion(backbone="mobilenetv2_100").for_machine().precision == "float32"


@pytest.mark.parametrize(
    "method",
    [
        DiffusionEncoder(**TINY_ENCODER | {"diffusion_weight": 0}),
        FragNet(**WORDS, fragment=16),
        GrRnn(**WORDS),
    ],
    ids=lambda method: method.name,
)
def test_a_network_resumes_and_scores_in_the_precision_that_it_began_in(method, dataset, move_to):
    move_to(native=True)
    epochs = []
    trial = trial_of(method, dataset, on_epoch=lambda epoch: epochs.append(deepcopy(epoch)))
    model = trial.fit_once(0)[0]
    scores = trial.scores(model, trial.fold.test)

    move_to(native=False)
    resumed = trial_of(method, dataset, checkpoints={0: epochs[0].checkpoint}).fit_once(0)[0]
    np.testing.assert_array_equal(trial.scores(model, trial.fold.test), scores)
    np.testing.assert_array_equal(trial.scores(resumed, trial.fold.test), scores)
    unrecorded = {name: array for name, array in model.items() if "precision" not in name}
    assert not np.array_equal(trial.scores(unrecorded, trial.fold.test), scores)


@NETWORKS
def test_a_network_s_precision_is_recorded_and_changes_its_scores_little(method, tmp_path):
    """The key has `auto`, since only the worker knows its device."""
    dataset, scores = load_dataset(Synthetic(writers=4, pages=3, words=4), tmp_path), []
    for chosen in ("float32", "bfloat16"):
        changes = {"precision": chosen, "diffusion_weight": 0, "normalise": False}
        changes = {name: changes[name] for name in changes.keys() & method.model_dump()}
        trial = trial_of(method.model_copy(update=changes), dataset)
        model = trial.fit_once(0)[0]
        assert trained_precisions(model) == [chosen]
        scores.append(trial.scores(model, trial.fold.test))
    exact, rounded = scores
    assert 0 < np.linalg.norm(rounded - exact) < 0.1 * np.linalg.norm(exact - exact.mean())
