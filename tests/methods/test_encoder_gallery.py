import numpy as np
import torch
from scipy.stats import zscore

from tests.fitting import TINY_ENCODER, trial_of
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.methods.diffusion_encoder import gallery
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder


def test_the_blend_equals_cosines_in_the_whitened_space():
    rng = np.random.default_rng(0)
    features, queries, logits = (rng.normal(size=shape) for shape in [(40, 6), (5, 6), (5, 4)])
    writers, words = np.arange(40) % 4, np.arange(40) % 3

    points, asked = (
        (each - features.mean(0)) / features.std(0, ddof=1) for each in (features, queries)
    )
    hands = points - [points[words == word].sum(0) / (sum(words == word) + 20) for word in words]
    centres = np.array([hands[writers == writer].mean(0) for writer in range(4)])
    scatter = (points - centres[writers]).T @ (points - centres[writers]) / 40
    metric = np.linalg.inv(0.85 * scatter + 0.15 * np.trace(scatter) / 6 * np.eye(6))

    def cosine(a, b):
        return a @ metric @ b / np.sqrt((a @ metric @ a) * (b @ metric @ b))

    def nearest(query, writer):
        return np.mean(sorted(cosine(query, hand) for hand in hands[writers == writer])[-3:])

    by_centre = [[cosine(query, centre) for centre in centres] for query in asked]
    by_sample = [[nearest(query, writer) for writer in range(4)] for query in asked]
    expected = np.mean(zscore([logits, logits, by_centre, by_sample], axis=2, ddof=1), axis=0)

    labels = torch.tensor(writers), torch.tensor(words)
    fitted = gallery.fit_gallery(torch.tensor(features).float(), torch.ones(6), *labels)
    blended = gallery.blend(torch.tensor(logits), torch.tensor(queries).float(), fitted)
    np.testing.assert_allclose(blended, expected, atol=5e-3)


def test_a_prolific_writer_is_thinned_and_one_sample_is_enough():
    writers = torch.tensor([0] * 500 + [1])
    fitted = gallery.fit_gallery(torch.randn(501, 4), torch.ones(4), writers, 0 * writers)
    assert fitted["counts"].tolist() == [167, 1]
    assert gallery.blend(torch.randn(3, 2), torch.randn(3, 4), fitted).isfinite().all()


def test_two_writers_are_scored_by_the_classifier_alone(tmp_path):
    dataset = load_dataset(Synthetic(writers=2, pages=3, words=4), tmp_path)
    trial = trial_of(DiffusionEncoder(**TINY_ENCODER | {"diffusion_weight": 0}), dataset)
    model = trial.fit().model
    assert not any(name.startswith("gallery/") for name in model)
    assert trial.method.score(model, trial.parts.batch(trial.fold.test)).shape == (8, 2)
