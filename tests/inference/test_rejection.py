"""The promised rate of accepted strangers, on simulated acceptance scores."""

import numpy as np
import pytest

from tests.pages import write_line
from writerid_bench.data.image_store import ImagesInMemory
from writerid_bench.inference.cross_validation import Outcomes
from writerid_bench.inference.error_rates import Rate
from writerid_bench.inference.rejection import Rejection
from writerid_bench.inference.variants import variants_of


def outcomes(rng, writers, each=24):
    """Half of each writer's scores are as a stranger. They rise and spread with the amount."""
    ids = np.arange(writers).repeat(each)
    amounts, strangers = 10 ** rng.uniform(1, 3, len(ids)), np.arange(len(ids)) % 2 == 0
    scores = rng.normal(size=writers)[ids] + rng.normal(size=len(ids)) + 6 * ~strangers
    kinds, unused = np.full(len(ids), "as scanned"), np.zeros(len(ids))
    acceptance = (scores + 2) * np.log(amounts)
    return Outcomes(
        ids, ids, ids, kinds, unused == 0, amounts, strangers, unused, unused, acceptance
    )


@pytest.mark.parametrize("writers", [5, 20, 200])
def test_the_rate_holds_on_new_strangers_for_any_amount_of_writing(writers):
    rng, found = np.random.default_rng(writers), []
    new = outcomes(rng, 1000)
    for _ in range(20):
        rejection = Rejection.fit(seen := outcomes(rng, writers), 1, other_pages=True)
        accepted = rejection.accepts(new.acceptance, new.amounts, 0.05)
        seen = seen.take(seen.strangers)
        evidence = seen.acceptance, seen.amounts
        scores = rejection.standardisation.apply(*evidence)
        high = Rate.of(rejection.accepts(*evidence, 0.05), scores, seen.writers).high
        little, much = (new.strangers & each for each in (new.amounts < 30, new.amounts > 300))
        shares = [accepted[each].mean() for each in (little, much, ~new.strangers)]
        found.append([*shares, accepted[new.strangers].mean() <= high])
    little, much, named, covered = np.mean(found, axis=0)
    assert max(little, much) <= 0.06
    assert named > 0.7
    assert covered >= 0.9


def test_a_larger_final_gallery_raises_the_threshold():
    seen = outcomes(np.random.default_rng(0), 20)
    whole, part = (Rejection.fit(seen, share, other_pages=True).thresholds for share in (1, 0.8))
    assert all(part[rate] > whole[rate] for rate in whole)


def test_variants_hold_less_and_more_writing_than_their_samples():
    lines = ImagesInMemory.of([write_line(number=number) for number in range(4)])
    amounts = {each.kind: each.amount for each in variants_of(lines, [[np.arange(4)]])}
    assert amounts["less writing"] < 0.7 * amounts["other captures"] < 0.5 * amounts["more writing"]
