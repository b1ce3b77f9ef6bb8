import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.special import digamma
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from writerid_bench.methods.style_svm.lda import DenseLda
from writerid_bench.methods.style_svm.styles import _topic_proportions
from writerid_bench.methods.style_svm.variational import _weights, fit_topics, topic_proportions


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    rates = rng.dirichlet([0.5] * 4, 200) @ rng.dirichlet([0.3] * 36, 4)
    return rng.poisson(300 * rates).astype(float)


def reference(prior, **options):
    priors = {"doc_topic_prior": prior, "topic_word_prior": prior}
    return LatentDirichletAllocation(4, **priors, random_state=0, **options), priors


def test_under_sparse_priors_its_local_optimum_is_about_as_good(counts):
    theirs, priors = reference(0.1, max_iter=60)
    ours = DenseLda(4, **priors, random_state=0).fit(counts)
    assert ours.perplexity(counts) < 1.02 * theirs.fit(counts).perplexity(counts)


def test_it_finds_the_topics_that_scikit_learn_converges_to(counts):
    theirs, priors = reference(1.0, max_iter=60)
    ours = DenseLda(4, **priors, random_state=0).fit(counts[:150])
    theirs.fit(counts[:150])
    a, b = (lda.components_ / lda.components_.sum(axis=1)[:, None] for lda in (ours, theirs))
    distances = np.abs(a[:, None] - b).sum(axis=2)
    assert distances[linear_sum_assignment(distances)].max() < 0.05
    assert ours.perplexity(counts[150:]) == pytest.approx(theirs.perplexity(counts[150:]), rel=2e-3)


def test_given_the_same_topics_it_infers_and_scores_as_scikit_learn_does(counts):
    theirs, priors = reference(1.0, max_iter=5, mean_change_tol=1e-7, max_doc_update_iter=2000)
    theirs.fit(counts[:50])
    ours = DenseLda(4, **priors).fit(counts[:50])
    ours.components_ = theirs.components_
    np.testing.assert_allclose(ours.transform(counts), theirs.transform(counts), atol=2e-3)
    assert ours.score(counts) == pytest.approx(theirs.score(counts), rel=1e-5)


def test_it_runs_to_convergence_or_says_that_it_did_not(counts):
    longer = DenseLda(4, tol=1e-11, random_state=0).fit(counts).perplexity(counts)
    assert DenseLda(4, random_state=0).fit(counts).perplexity(counts) == pytest.approx(longer, 1e-4)
    with pytest.warns(ConvergenceWarning):
        DenseLda(4, max_iter=10).fit(counts)


@pytest.mark.parametrize("topics", [2, 20])
def test_priors_do_not_move_with_the_topic_count(counts, topics):
    unused_word = np.column_stack([counts, np.zeros(len(counts))])
    assert DenseLda(topics).fit(unused_word).components_[:, -1].tolist() == [1.0] * topics


def test_a_document_s_mix_does_not_depend_on_the_others(counts):
    lda = DenseLda(6, random_state=0).fit(counts)
    np.testing.assert_allclose(lda.transform(counts[:3]), lda.transform(counts)[:3], atol=1e-12)


def test_the_compiled_weights_are_exp_digamma():
    x = np.geomspace(0.01, 1e6, 2000)[None]
    np.testing.assert_allclose(_weights(x, x, 0.0), np.exp(digamma(x)), rtol=3e-7)


def test_single_precision_finds_the_topics_of_a_plain_loop_in_double(counts):
    def weights(new, old, momentum):
        return np.exp(digamma(np.maximum(new + momentum * (new - old), new / 2)))

    start = np.random.default_rng(0).gamma(2.0, 0.5, (6, 36))
    ours, passes = fit_topics(counts, start, (1.0, 1.0), 1e-6, 10_000)
    topics = old_topics = 1 + start * counts.sum() / start.sum()
    documents = old_documents = np.repeat(1 + counts.sum(axis=1)[:, None] / 6, 6, axis=1)
    for done in range(passes):
        momentum = min(0.95, done / (done + 3))
        totals = (each.sum(axis=1)[:, None] for each in (topics, old_topics))
        beta = weights(topics, old_topics, momentum) / weights(*totals, momentum)
        theta = weights(documents, old_documents, momentum)
        documents, old_documents = 1 + theta * (counts / (theta @ beta) @ beta.T), documents
        theta = weights(documents, documents, 0)
        topics, old_topics = 1 + beta * (theta.T @ (counts / (theta @ beta))), topics
    np.testing.assert_allclose(ours, topics, rtol=5e-3)
    mixes = (topic_proportions(counts, each, 1.0) for each in (ours, topics))
    np.testing.assert_allclose(*mixes, atol=1e-4)


def test_remembered_proportions_belong_to_their_own_counts_and_topics(counts):
    topics = 1 + counts[:4]
    for case in [(counts, topics), (counts[::-1], topics), (counts, topics[::-1])] * 2:
        np.testing.assert_array_equal(_topic_proportions(*case), topic_proportions(*case, 1.0))


@parametrize_with_checks([DenseLda(3)])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)
