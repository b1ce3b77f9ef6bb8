import numpy as np
import pytest
from scipy.linalg import sqrtm

from writerid_bench.classifiers import templates
from writerid_bench.classifiers.templates import (
    fit_templates,
    fit_whitening,
    fit_with_copies,
    template_similarity,
    whiten,
    whitened_embedding,
)


def fitted(features, writers, texts, shrinkage=0.4):
    return fit_templates(features, np.asarray(writers), texts, shrinkage, standardise=True)


def slow_whitening(residuals, shrinkage):
    scatter = residuals.T @ residuals / len(residuals)
    sphere = scatter.diagonal().mean() * np.eye(len(scatter))
    return np.linalg.inv(sqrtm(scatter + shrinkage / (1 - shrinkage) * sphere))


def slow_similarity(features, writers, texts, queries):
    texts, scale = np.array(texts), features.std(axis=0) + 0.05 * features.std(axis=0).mean()
    points, queries = ((each - features.mean(axis=0)) / scale for each in (features, queries))
    hands = points.copy()
    for text in set(texts) - {""}:
        others = len(set(writers[texts == text])) - 1
        hands[texts == text] -= points[texts == text].mean(axis=0) * others / (others + 2)
    centres = np.array([hands[writers == each].mean(axis=0) for each in np.unique(writers)])
    root = slow_whitening(points - centres[writers], 0.4)

    def cosine(a, b):
        return (a @ root) @ (b @ root) / np.linalg.norm(a @ root) / np.linalg.norm(b @ root)

    def best(query, writer):
        words = [hands[(writers == writer) & (texts == text)] for text in set(texts) - {""}]
        own = [12 * centres[writer] + word.sum(axis=0) for word in words if len(word) > 1]
        return max(cosine(query, each) for each in [centres[writer], *own])

    return [[best(query, writer) for writer in range(len(centres))] for query in queries]


def same_up_to_a_constant(found, expected, tolerance):
    found, expected = (each / np.linalg.norm(each, 2) for each in (found, expected))
    np.testing.assert_allclose(found, expected, atol=tolerance)


@pytest.mark.parametrize("shape", [(200, 12), (12, 40)])
def test_whitening_equals_its_twin(shape):
    residuals = np.random.default_rng(0).normal(size=shape) * np.arange(1, shape[1] + 1)
    found = whiten(fit_whitening(residuals, 0.2), np.eye(shape[1]))
    same_up_to_a_constant(found, slow_whitening(residuals, 0.2), 1e-8)


def test_with_too_low_a_rank_it_still_finds_the_strong_directions(monkeypatch):
    monkeypatch.setattr(templates, "RANK", 16)
    residuals = np.random.default_rng(0).normal(size=(500, 60))
    residuals[:, :5] *= 30
    found = whiten(fit_whitening(residuals, 0.4), np.eye(60))
    same_up_to_a_constant(found, slow_whitening(residuals, 0.4), 0.02)


def test_similarity_equals_its_twin(monkeypatch):
    monkeypatch.setattr(templates, "QUERIES_AT_ONCE", 3)
    rng = np.random.default_rng(0)
    features, queries = rng.normal(size=(40, 9)) * np.arange(9), rng.normal(size=(7, 9))
    queries[:, 0] = 0
    writers, texts = np.arange(40) % 4, rng.choice(["", *"abcdef"], 40).tolist()
    expected = slow_similarity(features, writers, texts, queries)
    np.testing.assert_allclose(
        template_similarity(fitted(features, writers, texts), queries), expected, atol=3e-3
    )


def test_a_word_is_not_drawn_to_the_writers_who_wrote_it_in_training():
    rng = np.random.default_rng(0)
    hands, words = rng.normal(size=(40, 30)), 3 * rng.normal(size=(2, 30))
    writers = np.repeat(np.arange(40), 5)
    known = writers % 2
    features = hands[writers] + words[known] + 0.3 * rng.normal(size=(200, 30))
    queries = hands[writers] + words[1 - known]

    def top1(texts):
        return np.mean(
            template_similarity(fitted(features, writers, texts), queries).argmax(1) == writers
        )

    assert top1(["ab"[each] for each in known]) > 0.9
    assert top1([""] * 200) < 0.3


def test_a_writer_has_a_bounded_number_of_templates():
    writers, texts = np.repeat([0, 1], [200, 1]), [str(row % 60) for row in range(201)]
    model = fitted(np.random.default_rng(0).normal(size=(201, 5)), writers, texts)
    assert (model["starts"].tolist(), len(model["templates"])) == ([0, 49], 50)


def test_one_sample_a_writer_is_enough_and_equal_samples_score_finitely():
    features = np.random.default_rng(0).normal(size=(3, 20))
    scores = template_similarity(fitted(features, range(3), [""] * 3), features)
    assert scores.argmax(1).tolist() == [0, 1, 2]
    assert np.isfinite(
        template_similarity(fitted(np.ones((3, 20)), range(3), [""] * 3), features)
    ).all()


def test_copies_teach_the_whitening_to_ignore_a_capture():
    rng = np.random.default_rng(0)
    hands, captures, writers = rng.normal(size=(8, 60)), rng.normal(size=(3, 60)), np.arange(80) % 8

    def samples(captured):
        shifts = captured * rng.normal(size=(80, 3)) @ captures
        return hands[writers] + 0.5 * rng.normal(size=(80, 60)) + shifts

    def top1(described):
        model = fit_with_copies(described, "x", writers, [""] * 80, 0.1, standardise=True)
        return np.mean(template_similarity(model, samples(8)).argmax(axis=1) == writers)

    assert top1({"x": samples(0)}) < 0.7
    assert top1({"x": samples(0), "x copies": samples(8)[:, None]}) > 0.95


def test_with_copies_a_word_s_template_must_beat_the_writer_s_mean_by_a_margin():
    features = np.random.default_rng(0).normal(size=(12, 20))
    described = {"x": features, "x copies": features[:, None]}
    model = fit_with_copies(described, "x", np.arange(12) % 2, [*"abc"] * 4, 0.5, standardise=True)
    cosines = whitened_embedding(model, features) @ model["templates"].astype(np.float32).T
    expected = (cosines.reshape(12, 2, 4) - [0, 0.03, 0.03, 0.03]).max(axis=2)
    np.testing.assert_allclose(template_similarity(model, features), expected, atol=1e-6)


def test_writers_with_many_samples_use_only_some_of_their_copies():
    described = {"x": np.zeros((480, 3)), "x copies": np.ones((480, 1, 3))}
    model = fit_with_copies(described, "x", np.arange(480) % 2, [""] * 480, 0.5, standardise=False)
    np.testing.assert_allclose(model["mean"], 120 / 600)


def test_the_rows_of_samples_without_a_copy_are_not_fitted_to():
    rng, copied = np.random.default_rng(0), np.arange(40) % 4 == 0
    described = {"x": rng.normal(size=(40, 5)), "x copies": rng.normal(size=(40, 1, 5))}
    described["x copies"][~copied], described["x copied"] = np.nan, copied
    model = fit_with_copies(described, "x", np.arange(40) // 20, [""] * 40, 0.5, standardise=True)
    used = np.vstack([described["x"], described["x copies"][copied, 0]])
    np.testing.assert_allclose(model["mean"], used.mean(axis=0), atol=1e-6)


def test_copies_shape_no_template_of_writers_with_many_samples():
    rng, writers = np.random.default_rng(0), np.arange(480) % 2
    described = {"x": rng.normal(size=(480, 5)), "x copies": rng.normal(3, size=(480, 1, 5))}
    model = fit_with_copies(described, "x", writers, [""] * 480, 0.5, standardise=False)
    means = np.stack([described["x"][writers == each].mean(axis=0) for each in range(2)])
    np.testing.assert_allclose(model["templates"], whitened_embedding(model, means), atol=2e-3)


def test_writers_with_many_samples_score_by_their_mean_and_by_their_nearest_word():
    rng, writers = np.random.default_rng(0), np.arange(160) % 2
    # Each word has one writer, so no word's mean is taken out.
    texts = np.char.add(writers.astype(str), np.repeat(["a", "b"], 80))
    features, queries = rng.normal(size=(160, 5)), rng.normal(size=(7, 5))
    described = {"x": features, "x copies": features[:, None]}
    model = fit_with_copies(described, "x", writers, list(texts), 0.5, standardise=False)

    def cosine(mean):
        return whitened_embedding(model, queries) @ whitened_embedding(model, mean[None])[0]

    for writer in range(2):
        centre = features[writers == writer].mean(axis=0)
        words = [(features[texts == f"{writer}{w}"].sum(axis=0) + 12 * centre) / 52 for w in "ab"]
        expected = 0.3 * cosine(centre) + 0.7 * np.max([cosine(each) for each in words], axis=0)
        np.testing.assert_allclose(
            template_similarity(model, queries)[:, writer], expected, atol=3e-3
        )
