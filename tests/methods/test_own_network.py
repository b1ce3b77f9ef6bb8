"""The PyTorch method of the manual, as the page gives it."""

from copy import deepcopy

import numpy as np
import pytest

from tests.fitting import fill_plan, trial_of
from tests.manual import OWN_METHODS, blocks
from tests.tracking.mirrors import client_of, runs, update
from writerid_bench.config.loading import load_sweep
from writerid_bench.methods.plugins import find_method
from writerid_bench.planning.plan import make_plan


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cnn")
    for language, name in (("python", "small_cnn.py"), ("yaml", "cnn.yaml")):
        (folder / name).write_text(*blocks(f'{language} title="{name}"', OWN_METHODS))
    return folder


@pytest.fixture
def method(folder):
    return find_method(f"{folder}/small_cnn.py:SmallCnn")(epochs=3)


def same(first, second):
    return all(np.array_equal(first.model[name], second.model[name]) for name in first.model)


def test_its_sweep_learns_and_its_curves_and_pictures_reach_mlflow(folder, workspace):
    update(
        fill_plan(
            workspace, make_plan(load_sweep(folder / "cnn.yaml", ["seeds=[1]"]), workspace, {0})
        ),
        workspace,
    )
    client, run = client_of(workspace), runs(workspace)["small_cnn learning_rate=0.003"]
    loss, top1 = (
        [point.value for point in client.get_metric_history(run.info.run_id, name)]
        for name in ("epoch/loss/fold_0", "epoch/val_top1/fold_0")
    )
    assert len(loss) == len(top1) == 15
    assert min(loss) < 0.8 * max(loss)
    assert run.data.metrics["test/top1/fold_0"] > 1.5 / 6
    (picture,) = client.list_artifacts(run.info.run_id, "pictures/fold_0/seed_1")
    assert picture.path.endswith("inputs.png")


def test_the_seed_alone_decides_the_model(method, dataset):
    first, again, other = (trial_of(method, dataset, seed=seed).fit() for seed in (0, 0, 1))
    assert same(first, again)
    assert not same(first, other)


def test_a_resumed_fit_gives_the_model_of_an_undisturbed_one(method, dataset):
    epochs, later = [], []
    whole = trial_of(method, dataset, on_epoch=lambda it: epochs.append(deepcopy(it))).fit()
    saved = {0: epochs[0].checkpoint}
    resumed = trial_of(method, dataset, checkpoints=saved, on_epoch=later.append).fit()
    assert [each.number for each in later] == [2, 3]
    assert same(whole, resumed)
    assert resumed.notes.curves == whole.notes.curves
