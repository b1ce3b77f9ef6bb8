"""Weighing whether one person wrote two images, by pairs of writers that a fit had not seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from writerid_bench.arrays import Indices, Mask, Matrix, l2_normalise, rows_by
from writerid_bench.inference.screening import UNLIKE_AMOUNTS
from writerid_bench.trials.likelihood_ratios import LikelihoodRatios

if TYPE_CHECKING:
    from writerid_bench.inference.cross_validation import Outcomes

FEWEST_STRANGERS = 3
"""A fit with fewer also pairs its strangers with the unseen pages of its known writers."""
PAIRS_PER_CELL = 100
"""A fit keeps so many pairs of each class for each two amounts of writing, within a factor of 2."""
LIKE_PAIRS = 150
"""Two images are weighed by so many pairs of each class, with the nearest amounts of writing."""


@dataclass(frozen=True)
class Comparison:
    """A model's answer to whether one person wrote two images."""

    images: list[str]
    similarity: float
    """The cosine between the two embeddings."""
    likelihood_ratio: float
    """How many times likelier that similarity is if one person wrote both than if two did."""
    bounds: list[float]
    """The lowest and the highest ratio that the calibration pairs can support."""
    false_match_rate: float
    """The share of the calibration pairs by two writers that were at least as similar."""
    false_non_match_rate: float
    """The share of the calibration pairs by one writer that were no more similar."""
    same_pairs: int
    different_pairs: int
    writers: int
    """These three count what the ratio and the rates were measured on."""
    caveat: str | None = None


@dataclass(frozen=True)
class Pairs:
    """Calibration pairs, each of images from two pages. Each field has a row for each pair."""

    cosines: Matrix
    log_amounts: Matrix
    """(pairs, 2): the logs of the lesser and the greater amount of writing."""
    writers: Indices
    """(pairs, 2), sorted."""

    @classmethod
    def of(cls, outcomes: "Outcomes", embeddings: Matrix) -> Self:
        """Return pairs of one fit's queries, spread over the amounts of writing."""
        strangers = outcomes.strangers
        few = len(np.unique(outcomes.writers[strangers])) < FEWEST_STRANGERS
        rows = np.flatnonzero(outcomes.covered & (strangers | few))
        directions = l2_normalise(embeddings[rows].astype(np.float32))
        places = np.column_stack(np.triu_indices(len(rows), 1))
        one, other = rows[places].T
        usable = (outcomes.pages[one] != outcomes.pages[other]) & (
            strangers[one] | strangers[other]
        )
        places = np.random.default_rng(0).permutation(places[usable])
        pairs = cls(
            (directions @ directions.T)[tuple(places.T)],
            np.sort(np.log(outcomes.amounts[rows[places]], dtype=np.float32)),
            np.sort(outcomes.writers[rows[places]]),
        )
        cells = ((pairs.log_amounts // math.log(2)) @ [2, 64] + pairs.same).astype(np.int64)
        return pairs.take(np.concatenate([each[:PAIRS_PER_CELL] for each in rows_by(cells)]))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the pairs of all the parts."""
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def take(self, chosen: Mask | Indices) -> Self:
        """Return the chosen pairs."""
        return type(self)(*(values[chosen] for values in vars(self).values()))

    @property
    def same(self) -> Mask:
        """Whether one person wrote both images of each pair."""
        return np.asarray(self.writers[:, 0] == self.writers[:, 1])

    def like(self, log_amounts: Matrix) -> tuple[Self, Self]:
        """Return the pairs by one writer, and those by two, whose amounts are nearest to these."""
        order = np.argsort(np.square(self.log_amounts - log_amounts).sum(axis=1), kind="stable")
        same = self.same[order]
        return self.take(order[same][:LIKE_PAIRS]), self.take(order[~same][:LIKE_PAIRS])

    def weigh(self, images: list[str], cosine: float, amounts: Sequence[float]) -> Comparison:
        """Return the comparison of two images with this cosine and these amounts of writing."""
        log_amounts = np.sort(np.log(amounts))
        same, different = self.like(log_amounts)
        ratios = fitted_ratios(same, different)
        gaps = np.abs(np.median(same.log_amounts, axis=0) - log_amounts)
        unlike = "The calibration pairs held much more or less writing than these images."
        return Comparison(
            images,
            cosine,
            likelihood_ratio=math.exp(ratios.log_ratios(np.array(cosine))),
            bounds=[math.exp(ratios.lowest), math.exp(ratios.highest)],
            false_match_rate=float(np.mean(different.cosines >= cosine)),
            false_non_match_rate=float(np.mean(same.cosines <= cosine)),
            same_pairs=len(same.cosines),
            different_pairs=len(different.cosines),
            writers=len(np.union1d(same.writers, different.writers)),
            caveat=unlike if gaps.max() > UNLIKE_AMOUNTS else None,
        )


def fitted_ratios(same: Pairs, different: Pairs) -> LikelihoodRatios:
    """Fit likelihood ratios. Pairs of the same writers count as one for the ratios' bounds."""
    one, two = (len(np.unique(each.writers, axis=0)) for each in (same, different))
    return LikelihoodRatios.fit(same.cosines, different.cosines, (one, two))
