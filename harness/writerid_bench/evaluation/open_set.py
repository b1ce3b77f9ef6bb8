"""Open-set scores, from per-sample acceptance scores and a threshold from validation strangers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from writerid_bench.arrays import Mask
from writerid_bench.trials.acceptance import acceptance_threshold
from writerid_bench.workspace.results import Result

RATES = (1, 5)
"""The percentages of strangers' samples that the thresholds are set to accept."""
OPEN_SET_SCORES = {
    f"{score}_at_{rate}": f"{score} at {rate}%"
    for rate in RATES
    for score in ("named", "accepted", "overall")
}
"""The field name and table heading of each open-set score."""
OPEN_SET_NOTE = (
    "Named at 5% is the share of known writers' samples that are rightly named, under a threshold "
    "that accepts 5% of the validation strangers' samples. Accepted is the share of the test "
    "strangers' samples that this threshold let through. Overall is the accuracy on all test "
    "samples, where a stranger's is right if nobody is named. Top-1 and top-5 use no threshold, "
    "and only known writers."
)


@dataclass(frozen=True)
class Decisions:
    """What one result's threshold does to its test samples."""

    threshold: float
    named: Mask
    """Whether each known writer's sample is both accepted and rightly named."""
    accepted: Mask
    """Whether each stranger's sample is accepted."""


def decisions(result: Result, rate: int) -> Decisions | None:
    """Apply the threshold for `rate` percent of strangers, or return None if there is none."""
    if not (scores := result.acceptance):
        return None
    if (threshold := acceptance_threshold(scores.validation_strangers, rate / 100)) is None:
        return None
    named = (result.ranks == 1) & (scores.known > threshold)
    return Decisions(threshold, named, scores.test_strangers > threshold)


def open_set_scores(results: Sequence[Result]) -> dict[str, float]:
    """Return the OPEN_SET_SCORES pooled over samples, at each rate that all results can set."""
    scores: dict[str, float] = {}
    for rate in RATES:
        decided = [each for result in results if (each := decisions(result, rate))]
        if decided and len(decided) == len(results):
            named = np.concatenate([each.named for each in decided])
            accepted = np.concatenate([each.accepted for each in decided])
            shares = {"named": named, "accepted": accepted, "overall": np.r_[named, ~accepted]}
            scores |= {f"{n}_at_{rate}": float(it.mean()) for n, it in shares.items() if len(it)}
    return scores


def missing_thresholds(results: Sequence[Result]) -> list[str]:
    """Return a sentence for each rate that a result has too few validation strangers to set."""
    counts = [len(each.acceptance.validation_strangers) for each in results if each.acceptance]
    return [
        f"There is no threshold at {rate}%: it needs {100 // rate - 1} samples by validation "
        f"strangers, and a fold has {min(counts)}."
        for rate in RATES
        if counts and not all(decisions(result, rate) for result in results)
    ]
