import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC

from tests.fitting import SMALL, plan_of, trial_of
from writerid_bench.classifiers import svm
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers.ahawp import Ahawp
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.methods.style_svm import styles
from writerid_bench.methods.style_svm.method import StyleSvm
from writerid_bench.protocols.protocol import Protocol, make_split


def scores(features, labels, asked):
    model = svm.fit_pairwise(features, labels, 3, 0.02)
    return svm.score_pairwise(model, asked.astype(np.float32), 0.02)


def top1(method, dataset):
    trial = trial_of(method, dataset)
    return np.mean(trial.test(trial.fit(), NO_WARP).ranking.ranks == 1)


@pytest.fixture(scope="module")
def larger(tmp_path_factory):
    return load_dataset(Synthetic(writers=12, pages=3, words=40), tmp_path_factory.mktemp("images"))


def blobs(writers):
    rng = np.random.default_rng(0)
    labels = np.arange(40 * writers) % writers
    return 3 * rng.normal(size=(writers, 5))[labels] + 2 * rng.normal(size=(len(labels), 5)), labels


@pytest.mark.parametrize("largest_precomputed", [0, 10_000])
def test_scores_are_scikit_learn_s_decision_function(largest_precomputed, monkeypatch):
    monkeypatch.setattr(svm, "MAX_PRECOMPUTED", largest_precomputed)
    monkeypatch.setattr(svm, "PAIRS_AT_ONCE", 1000)
    features, labels = blobs(7)
    theirs = SVC(C=3, gamma=0.02).fit(features[:200], labels[:200])
    ours = scores(features[:200], labels[:200], features[200:])
    np.testing.assert_allclose(ours, theirs.decision_function(features[200:]), atol=2e-3)


def test_two_writers_get_a_column_each():
    features, labels = blobs(2)
    theirs = SVC(C=3, gamma=0.02).fit(features, labels)
    ours = scores(features, labels, features)
    assert np.array_equal(ours.argmax(axis=1), theirs.predict(features))


def test_with_every_sample_a_support_least_squares_is_kernel_ridge_regression(monkeypatch):
    monkeypatch.setattr(svm, "ROWS_AT_ONCE", 64)
    features, labels = blobs(7)
    model = svm.fit_least_squares(features[:200], labels[:200], 0.5, 0.02)
    ours = svm.score_least_squares(model, features[200:], 0.02)
    intercepts = model["weights"][-1]
    ridge = KernelRidge(alpha=1 / (0.5 * 6), kernel="rbf", gamma=0.02)
    ridge.fit(features[:200], np.eye(7)[labels[:200]] - intercepts)
    np.testing.assert_allclose(ours, ridge.predict(features[200:]) + intercepts, atol=2e-3)


@pytest.mark.parametrize(("C", "gamma"), [(1e9, 0.02), (10, 1e-5), (1e9, 1e3)])
def test_least_squares_solves_a_kernel_of_low_rank(C, gamma):
    features, labels = blobs(3)
    twice = np.tile(features[:, :2], (2, 1)), np.tile(labels, 2)
    model = svm.fit_least_squares(*twice, C, gamma)
    named = svm.score_least_squares(model, twice[0], gamma).argmax(axis=1)
    assert np.mean(named == twice[1]) > 0.5


def test_least_squares_on_a_quarter_of_the_samples_is_within_5_points(larger, monkeypatch):
    monkeypatch.setattr(svm, "SUPPORTS", 240)
    assert top1(StyleSvm(solver="least_squares"), larger) > top1(StyleSvm(), larger) - 0.05


def test_on_real_words_least_squares_is_within_a_point(real_data, tmp_path):
    words = load_dataset(Ahawp(path=real_data / "ahawp"), tmp_path)
    fold = make_split(words.samples, Protocol(split="closed_vocabulary")).folds[0]
    trials = (trial_of(StyleSvm(solver=s), words, fold) for s in ("least_squares", "pairwise"))
    ours, exact = (np.mean(trial.fit().validation.ranks == 1) for trial in trials)
    assert ours > exact - 0.01


@pytest.mark.parametrize("kind", ["lda", "kmeans", "hierarchical"])
def test_styles_learnt_from_part_of_the_samples_are_about_as_good(kind, larger, monkeypatch):
    from_all = top1(StyleSvm(styles=kind), larger)
    monkeypatch.setattr(styles, "MAX_SAMPLES", 200)
    assert top1(StyleSvm(styles=kind), larger) > from_all - 0.03


@pytest.mark.parametrize(
    ("writers", "asked", "chosen"),
    [(6, "auto", "pairwise"), (201, "auto", "least_squares"), (201, "pairwise", "pairwise")],
)
def test_params_show_the_solver_that_the_data_calls_for(writers, asked, chosen, workspace):
    dataset, methods = SMALL | {"writers": writers, "words": 1}, [{"method": "style_svm"}]
    plan = plan_of(workspace, dataset=dataset, methods=[methods[0] | {"solver": asked}])
    assert {trial.configuration.params["solver"] for trial in plan.requested()} == {chosen}


@pytest.mark.parametrize(
    ("kind", "with_features", "inputs"),
    [
        ("none", False, 36),
        *((kind, False, 10) for kind in ("lda", "kmeans", "hierarchical")),
        *((kind, True, 46) for kind in ("lda", "kmeans", "hierarchical")),
    ],
)
def test_the_seven_variants_of_table_1(dataset, kind, with_features, inputs):
    trial = trial_of(StyleSvm(styles=kind, with_features=with_features), dataset)
    fit = trial.fit()
    assert fit.model["supports"].shape[1] == inputs
    assert np.mean(trial.test(fit, NO_WARP).ranking.ranks == 1) > 0.4


def test_training_on_warped_copies_helps_on_warped_tests(dataset):
    warp = Warp(alpha=90, sigma=5)
    trials = [trial_of(StyleSvm(warp=each), dataset, warps=[warp]) for each in (NO_WARP, warp)]
    plain, warped = (np.mean(trial.test(trial.fit(), warp).ranking.ranks == 1) for trial in trials)
    assert warped > plain + 0.1


@pytest.mark.parametrize("gamma", [1e-3, 1, 1e9])
def test_the_kernel_is_numpy_s_to_the_last_bits(gamma):
    a, b = np.random.default_rng(0).normal(size=(2, 40, 5))
    expected = np.exp(svm.squared_distances(a, b, times=-gamma))
    np.testing.assert_allclose(svm.rbf_kernel(a, b, gamma), expected, rtol=1e-14, atol=1e-300)
