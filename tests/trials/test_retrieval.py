from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve
from sklearn.metrics.pairwise import cosine_similarity

from writerid_bench.trials import ranking


@pytest.fixture
def part(monkeypatch):
    monkeypatch.setattr(ranking, "PAIRS_AT_ONCE", 1000)
    rng = np.random.default_rng(0)
    pages = rng.permutation(np.repeat(np.arange(18), 5))
    writers = 10 + pages // 3
    # A page's own look is stronger than its writer's, so same-page matches would flatter.
    looks = rng.normal(size=(16, 8))[writers] + 1.5 * rng.normal(size=(18, 8))[pages]
    return looks + rng.normal(size=looks.shape), writers, pages


def test_ranks_and_precisions_are_those_of_a_plain_search_of_other_pages(part):
    embeddings, writers, pages = part
    scored, cosines = ranking.retrieve(*part), cosine_similarity(embeddings)
    for query, others in enumerate(pages[:, None] != pages):
        order = writers[others][np.argsort(-cosines[query, others])].tolist()
        assert scored.ranking.ranks[query] == 1 + list(dict.fromkeys(order)).index(writers[query])
        assert scored.ranking.predicted[query] == order[0]
        precision = average_precision_score(
            writers[others] == writers[query], cosines[query, others]
        )
        assert scored.precisions[query] == pytest.approx(precision)


def test_verification_is_scikit_learn_s_over_pairs_from_different_pages(part):
    embeddings, writers, pages = part
    one, other = np.array([p for p in combinations(range(90), 2) if pages[p[0]] != pages[p[1]]]).T
    same, cosines = writers[one] == writers[other], cosine_similarity(embeddings)[one, other]
    false, true, _ = roc_curve(same, cosines, drop_intermediate=False)
    verification = ranking.retrieve(*part).verification
    assert verification.auc == pytest.approx(roc_auc_score(same, cosines), abs=1e-5)
    assert verification.eer == pytest.approx(false[np.argmin(np.abs(false + true - 1))], abs=1e-3)


def test_a_page_is_matched_by_the_mean_of_its_samples(part):
    embeddings, _, pages = part
    units = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    cosines = cosine_similarity([units[pages == page].mean(axis=0) for page in range(18)])
    hits = (cosines - 9 * np.eye(18)).argmax(axis=1) // 3 == np.arange(18) // 3
    assert np.array_equal(ranking.retrieve(*part).page_ranks == 1, hits[pages])


def test_embeddings_that_are_all_alike_earn_nothing(part):
    _, writers, pages = part
    scored = ranking.retrieve(np.ones((90, 4)), writers, pages)
    assert set(scored.ranking.ranks) == {6}
    assert (scored.verification.eer, scored.verification.auc) == (0.5, 0.5)
    assert scored.precisions.max() < 10 / 85
