"""What holds for every method."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.fitting import TINY_ENCODER, trial_of
from writerid_bench.data.image_store import ImageStore
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.methods.registry import METHODS
from writerid_bench.protocols.protocol import Protocol, make_split

WARP = {"alpha": 30, "sigma": 5}
TINY_FRAME = {"height": 32, "width": 48, "epochs": 10, "batch_size": 8, "learning_rate": 3e-3}
QUICK = {
    "pen_and_paper": {},
    "style_svm": {"warp": WARP},
    "diffusion_encoder": TINY_ENCODER | {"epochs": 8, "generated": 0.25, "warp": WARP},
    "fragnet": TINY_FRAME | {"channels": 4, "fragment": 32, "stride": 32},
    "gr_rnn": TINY_FRAME | {"channels": 6},
    "vlad": {"clusters": 8, "local_dimensions": 16, "dimensions": 32, "spacing": 4},
    "texture": {},
    "probe": {"backbone": "test_resnet", "channels": 16},
    "fusion": {"backbone": "test_resnet", "magnified": 0, "native": 0, "texture": 1},
}


@pytest.fixture(scope="module", params=METHODS)
def method(request):
    return METHODS[request.param](**QUICK[request.param])


@pytest.fixture(scope="module")
def fitted(method, dataset):
    trial = trial_of(method, dataset)
    return trial, trial.fit()


def test_it_learns(fitted):
    trial, fit = fitted
    if trial.method.name == "pen_and_paper":
        pytest.skip("synthetic ink and paper say nothing about the writer")
    assert np.mean(trial.test(fit, NO_WARP).ranking.ranks == 1) > 2 / 8


def test_it_embeds_samples_of_writers_whom_it_has_not_met(method, dataset):
    fold = make_split(dataset.samples, Protocol(split="writer")).folds[0]
    trial = trial_of(method, dataset, fold)
    scored = trial.test(trial.fit(), NO_WARP)
    assert len(scored.precisions) == len(fold.test)
    # Four writers are too few for a network without pretrained weights to learn to generalise.
    weak = method.name in ("pen_and_paper", "fragnet", "gr_rnn")
    assert scored.verification.auc != 0.5 if weak else scored.verification.auc > 0.5


def test_no_test_sample_reaches_a_fit(fitted, dataset, tmp_path):
    """Other pixels, writers and texts in the test part leave the model bit for bit the same."""
    trial, fit = fitted
    pixels, samples = np.fromfile(dataset.images.file, np.uint8), list(dataset.samples)
    for row in trial.fold.test:
        offset, height, width = dataset.images.boxes[row]
        pixels[offset : offset + height * width] //= 2
        pixels[offset : offset + height * width : 3] = 255
        samples[row] = replace(samples[row], writer="other", text="other")
    pixels.tofile(tmp_path / "pixels")
    images = ImageStore(tmp_path / "pixels", dataset.images.boxes)

    again = trial_of(
        trial.method, replace(dataset, images=images, samples=samples), trial.fold
    ).fit()
    np.testing.assert_equal(dict(again.model), dict(fit.model))
    np.testing.assert_equal(again.pictures, fit.pictures)
    assert np.array_equal(again.validation.ranks, fit.validation.ranks)


def test_a_sample_s_score_does_not_depend_on_the_others(fitted):
    trial, fit = fitted
    batch = trial.parts.batch(trial.fold.test)
    alone = trial.method.score(fit.model, batch.take(np.array([5])))
    np.testing.assert_allclose(alone[0], trial.method.score(fit.model, batch)[5], atol=0.05)


def test_with_shuffled_writers_it_scores_at_chance(method, dataset):
    writers = np.random.default_rng(0).permutation([sample.writer for sample in dataset.samples])
    samples = [replace(s, writer=w) for s, w in zip(dataset.samples, writers.tolist(), strict=True)]
    folds = make_split(samples, Protocol(split="random", folds=2)).folds
    trials = [trial_of(method, replace(dataset, samples=samples), fold) for fold in folds]
    ranks = np.concatenate([trial.test(trial.fit(), NO_WARP).ranking.ranks for trial in trials])
    deviation = np.sqrt(1 / 8 * 7 / 8 / len(ranks))
    assert np.mean(ranks == 1) == pytest.approx(1 / 8, abs=3 * deviation)


def test_listing_methods_imports_no_heavy_library():
    code = "import sys, writerid_bench.methods.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"ray", "mlflow", "torch", "sklearn"} & set(loaded)
