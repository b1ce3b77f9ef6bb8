import numpy as np
import pytest

from tests.trials import fill
from writerid_bench.evaluation.metrics import accuracy
from writerid_bench.evaluation.statistics import hits_of, paired_difference


def test_seeds_are_averaged_per_sample(workspace):
    fill(workspace, folds=[0], seeds=[0, 1])
    results = list(workspace.all_results().values())
    hits = hits_of(results)
    assert len(hits) == 48
    assert np.mean(list(hits.values())) == pytest.approx(accuracy(results).top1)


@pytest.mark.parametrize("samples", [1, 50])
def test_the_interval_rests_on_the_writers_however_many_samples_each_has(samples):
    these = {(f"w{w}", f"{w}/{n}"): float(w % 2) for w in range(100) for n in range(samples)}
    difference = paired_difference(these, dict.fromkeys(these, 0.0))
    assert difference.mean == 0.5
    assert (difference.low, difference.high) == pytest.approx((0.402, 0.598), abs=0.01)


def test_other_samples_cannot_be_paired():
    with pytest.raises(ValueError, match="same test samples"):
        paired_difference({("w", "a"): 1.0}, {("w", "b"): 1.0})
