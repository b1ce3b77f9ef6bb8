import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from scipy.stats import zscore

from tests.fitting import TINY_ENCODER, plan_of, trial_of
from tests.inference.exporting import TINY, export, new_page
from writerid_bench import load_model
from writerid_bench.arrays import nested
from writerid_bench.config.loading import load_sweep
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.errors import InputError
from writerid_bench.inference.model_card import stored_method
from writerid_bench.methods.diffusion_encoder import released_gallery
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.fusion import Fusion
from writerid_bench.methods.probe.method import Probe
from writerid_bench.trials.stages import fetched_files


def encoder(**changes):
    return DiffusionEncoder(**TINY_ENCODER | {"epochs": 1} | changes)


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return load_dataset(Synthetic(writers=2, pages=3, words=4), tmp_path_factory.mktemp("images"))


@pytest.fixture(scope="module")
def published():
    (file,) = fetched_files(encoder()).values()
    return file


def test_the_default_shares_every_stage_of_fusion():
    own = DiffusionEncoder().for_machine().image_stages()
    assert all(stage in own for stage in Fusion().for_machine().image_stages())


def test_a_score_and_a_cosine_are_shares_of_the_tuned_and_the_frozen_one(few):
    both, tuned = encoder(frozen=["texture", "native"], tuned_share=0.25), encoder()
    frozen = Fusion(backbone="test_resnet", magnified=0, levelled=0)
    trial = trial_of(both, few)
    model, batch = trial.fit().model, trial.parts.batch(trial.fold.test)
    parts = (tuned, model), (frozen, nested(model, "frozen"))

    scores = [method.score(arrays, batch) for method, arrays in parts]
    np.testing.assert_allclose(both.score(model, batch), np.average(scores, 0, [1, 3]), atol=1e-5)
    whole, *rows = (method.embed(arrays, batch) for method, arrays in ((both, model), *parts))
    cosines = np.average([each @ each.T for each in rows], 0, [1, 3])
    np.testing.assert_allclose(whole @ whole.T, cosines, atol=1e-4)


def test_random_weights_keep_no_frozen_view_and_fetch_nothing():
    method = DiffusionEncoder(pretrained=False)
    assert not method.pretrained_files()
    assert not any(stage.gpu for stage in method.image_stages())


def test_a_backbone_with_three_stages_keeps_the_views_that_it_has():
    method = DiffusionEncoder(backbone="pit_ti_224", copies=0)
    assert sum(stage.gpu for stage in method.image_stages()) == 2


def test_a_stored_encoder_without_frozen_parts_gets_none():
    method = stored_method("diffusion_encoder", {"backbone": "test_resnet"}, None, None)
    assert (method.frozen, method.normalise) == ((), False)


def test_a_released_gallery_blends_logits_with_centres_and_three_nearest_samples():
    features, logits, centres, samples = map(torch.randn, [(5, 6), (5, 3), (3, 6), (9, 6)])
    gallery = {"mean": 1, "scale": 2, "centres": centres, "samples": samples}
    gallery["counts"] = torch.tensor([4, 4, 1])
    points = 2 * (features - 1).numpy()
    by_writer = np.split(points @ samples.numpy().T, [4, 8], axis=1)
    nearest = np.column_stack([np.sort(each)[:, -3:].mean(1) for each in by_writer])
    parts = [logits, logits, points @ centres.numpy().T, nearest]
    expected = np.mean(zscore(parts, axis=2, ddof=1), axis=0)
    np.testing.assert_allclose(
        released_gallery.blend(logits, features, gallery), expected, atol=1e-4
    )


@pytest.mark.parametrize("kind", [encoder, lambda **p: Probe(backbone="test_resnet", **p)])
def test_local_weights_take_the_place_of_the_published_ones(kind, few, published, tmp_path):
    def scores(**changes):
        trial = trial_of(kind(**changes), few)
        return trial.scores(trial.fit().model, trial.fold.test)

    state = load_file(published)
    save_file(state, same := tmp_path / "same.safetensors")
    save_file(
        {name: each.flip(0) if each.ndim == 4 else each for name, each in state.items()},
        other := tmp_path / "other.safetensors",
    )
    assert np.array_equal(usual := scores(), scores(weights=same))
    assert not np.allclose(usual, scores(weights=other), atol=0.01)


def test_local_weights_are_found_beside_the_sweep_file(tmp_path):
    (file := tmp_path / "sweep.yaml").write_text(
        "methods: [{method: fusion, weights: own.safetensors}]"
    )
    sweep = load_sweep(file)
    (method,) = sweep.methods[0].configurations(sweep.search)
    assert method.weights == tmp_path / "own.safetensors"


def test_missing_weights_and_another_model_s_are_refused_before_any_work(
    workspace, published, tmp_path
):
    for file, message in ((tmp_path / "none", "cannot be read"), (published, "not the state dict")):
        with pytest.raises(InputError, match=message):
            plan_of(workspace, methods=[{"method": "probe", "weights": str(file)}])


def test_an_exported_encoder_carries_its_local_weights_but_not_their_folder(
    workspace, published, tmp_path
):
    (tmp_path / "private").mkdir()
    save_file(load_file(published), file := tmp_path / "private/own.safetensors")
    entry = {"method": "diffusion_encoder", **TINY_ENCODER, "epochs": 1, "copies": 0}
    entry |= {"frozen": ["native"], "weights": str(file)}
    folder = export(workspace, tmp_path / "model", dataset=TINY, methods=[entry])
    file.unlink()
    assert "private" not in (folder / "model.json").read_text()
    (answer,) = load_model(folder).identify(new_page(1, 1)[0])
    assert len(answer.candidates) == 4
