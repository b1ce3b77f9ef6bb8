import shutil

import pytest

from tests.fitting import SMALL, TINY_ENCODER, fill, plan_of
from tests.folders import write_iam
from writerid_bench.errors import InputError
from writerid_bench.nn import weights
from writerid_bench.nn.weights import HubFile
from writerid_bench.planning.pending_work import pending_work_of
from writerid_bench.planning.plan import record_of
from writerid_bench.workspace.workspace import Workspace

SVM = {"method": "style_svm"}
ENCODER = {"method": "diffusion_encoder", **TINY_ENCODER, "epochs": 1, "diffusion_weight": 0}
WARPS = [{"alpha": 0}, {"alpha": 30, "sigma": 5}, {"alpha": 36, "sigma": 7}]


def keys(workspace, **changes):
    return {trial.key for trial in plan_of(workspace, **changes).requested()}


def test_trials_share_their_stages(workspace):
    entry = SVM | {"topics": {"grid": [5, 10, 20, 40]}, "C": {"grid": [1, 3, 10, 30]}}
    plan = plan_of(workspace, dataset=SMALL | {"pages": 4}, methods=[entry], test_warp=WARPS)
    pending_work = pending_work_of(plan, workspace)
    assert (len(pending_work.counted), len(pending_work.fold_stages)) == (64, 32)
    assert len(pending_work.image_stages) == len(WARPS) + 1, "the control has one too"


def test_equal_configurations_merge_within_and_across_entries(workspace):
    spelt_out = SVM | {"name": "b", "C": {"grid": [10, 10.0]}, "warp": {"alpha": 0, "sigma": 9}}
    plan = plan_of(workspace, methods=[SVM, spelt_out])
    assert [len(entry.configurations) for entry in record_of(plan).entries] == [1, 1]
    assert {trial.key for trial in plan.requested()} == keys(workspace, name="renamed")


@pytest.mark.parametrize(
    "change",
    [
        {"seeds": [1]},
        {"dataset": SMALL | {"seed": 1}},
        {"protocol": {"seed": 1}},
        {"protocol": {"shots": 4}},
        {"methods": [SVM | {"refit": False}]},
    ],
)
def test_whatever_could_change_a_result_changes_its_key(workspace, change):
    assert keys(workspace).isdisjoint(keys(workspace, **change))


def test_other_weights_change_the_key(workspace, tmp_path, monkeypatch):
    before = keys(workspace, methods=[ENCODER])
    (other := tmp_path / "model.safetensors").write_bytes(b"other weights")
    monkeypatch.setattr(weights, "cached", lambda file: other)
    assert before.isdisjoint(keys(workspace, methods=[ENCODER]))


def test_weights_that_cannot_be_had_are_refused_with_a_remedy():
    with pytest.raises(InputError, match="hf download timm/absent model"):
        weights.fetch(HubFile("timm/absent", "model.safetensors"))


def test_seeds_never_move_the_split(workspace):
    assert plan_of(workspace).benchmark.key == plan_of(workspace, seeds=[7]).benchmark.key


def test_shots_turn_refit_off(workspace):
    plan = plan_of(workspace, protocol={"shots": 4})
    assert not plan.requested()[0].configuration.params["refit"]
    assert "4-shot" in plan.benchmark.name


def test_a_workspace_inside_the_dataset_is_refused(tmp_path):
    with pytest.raises(InputError, match="inside the dataset"):
        plan_of(
            Workspace(tmp_path / "runs"), dataset={"format": "iam", "path": write_iam(tmp_path)}
        )
    assert not (tmp_path / "runs").exists()


class TestInitFrom:
    SOURCE = "source/diffusion_encoder"

    @pytest.fixture
    def words(self, workspace, tmp_path):
        words = {"format": "iam", "path": write_iam(tmp_path / "iam")}
        fill(workspace, folds=[0], name="source", dataset=words, methods=[ENCODER])
        return words

    def plan(self, workspace, dataset=SMALL, **changes):
        entry = ENCODER | {"init_from": self.SOURCE} | changes
        return plan_of(workspace, dataset=dataset, methods=[entry])

    def test_a_model_of_another_dataset_is_taken_and_keyed(self, workspace, words):
        source = self.plan(workspace).requested()[0]
        fill(workspace, folds=[0], name="source", dataset=words, methods=[ENCODER], seeds=[1])
        assert source.configuration.source in workspace.fits
        assert self.plan(workspace).requested()[0].key != source.key

    def test_one_that_trained_on_test_images_is_refused_under_any_labels(self, workspace, words):
        copy = shutil.copytree(words["path"], words["path"].with_name("copy"))
        forms = copy / "ascii/forms.txt"
        forms.write_text(forms.read_text().replace("u 00", "u 90"))
        with pytest.raises(InputError, match="trained on 12 of this benchmark's test images"):
            self.plan(workspace, {"format": "iam", "path": copy})

    def test_so_is_one_that_trained_on_other_cuts_of_the_test_pages(self, workspace, words):
        lines = write_iam(words["path"], "lines", texts=["a", "b", "c", "d", "e", "f"])
        for image in lines.glob("lines/*/*/*-0[0-3].png"):
            image.unlink()
        with pytest.raises(InputError, match="trained on 6 of"):
            self.plan(workspace, words | {"unit": "lines"})

    def test_and_one_whose_own_source_did(self, workspace, words):
        fill(workspace, [0], name="second", methods=[ENCODER | {"init_from": self.SOURCE}])
        with pytest.raises(InputError, match="trained on 12 of"):
            self.plan(workspace, words, init_from="second/diffusion_encoder")

    def test_a_wrong_name_or_another_network_is_refused(self, workspace, words):
        with pytest.raises(InputError, match=f"Did you mean '{self.SOURCE}'"):
            self.plan(workspace, init_from="source")
        with pytest.raises(InputError, match="its pooling is correlation, not mean"):
            self.plan(workspace, pooling="mean")
