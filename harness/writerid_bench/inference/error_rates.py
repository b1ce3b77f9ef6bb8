"""The error rates that an export measures, as its card stores them and as sentences."""

from typing import TYPE_CHECKING, Self, get_args

import numpy as np

from writerid_bench.arrays import Indices, Mask, Matrix
from writerid_bench.inference.rejection import DEFAULT_RATE, Rejection, effective_count
from writerid_bench.inference.variants import Kind
from writerid_bench.inference.verification import Pairs, fitted_ratios
from writerid_bench.stored import Frozen
from writerid_bench.trials.likelihood_ratios import cllr
from writerid_bench.trials.ranking import verification_of

if TYPE_CHECKING:
    from writerid_bench.inference.cross_validation import Outcomes


class Rate(Frozen):
    """A measured share of some images, with its 95% confidence interval."""

    share: float
    low: float
    high: float
    images: int
    writers: int

    @classmethod
    def of(cls, hits: Mask, scores: Matrix, writers: Indices) -> Self | None:
        """Return the share of hits, or None without images.

        The interval is Clopper and Pearson's for the effective count (Korn and Graubard, 1998).
        The `scores` behind the hits show how alike one writer's images are, even if none is a hit.
        """
        from scipy.special import betaincinv

        if not len(hits):
            return None
        count, share = effective_count(scores, writers), float(hits.mean())
        yes, no = count * share, count * (1 - share)
        return cls(
            share=share,
            low=betaincinv(yes, no + 1, 0.025) if yes else 0,
            high=betaincinv(yes + 1, no, 0.975) if no else 1,
            images=len(hits),
            writers=len(np.unique(writers)),
        )

    def __str__(self) -> str:
        return f"{self.share:.1%} ({self.low:.1%} to {self.high:.1%})"


class NamingRates(Frozen):
    """How `identify` answered one kind of query at the default rate. None was not measured."""

    correctly_named: Rate | None
    """Of the known writers' images."""
    strangers_accepted: Rate | None


class PairRates(Frozen):
    """How well `verify` told pairs apart that hold as much writing as two typical samples."""

    eer: float
    cllr: float
    writers: int

    @classmethod
    def of(cls, pairs: Pairs, amount: float) -> Self:
        """Measure the pairs that are nearest to two images with this amount of writing."""
        same, different = pairs.like(np.log([amount, amount]))
        ratios, cosines = fitted_ratios(same, different), (same.cosines, different.cosines)
        return cls(
            eer=verification_of(*cosines).eer,
            cllr=cllr(ratios.log_ratios(cosines[0]), ratios.log_ratios(cosines[1])),
            writers=len(np.union1d(same.writers, different.writers)),
        )


class ErrorRates(Frozen):
    """What the calibration fits measured on unseen pages and writers, and what they could not."""

    fits: int
    identify: dict[Kind, NamingRates]
    verify: PairRates | None
    caveats: list[str]

    @classmethod
    def of(
        cls,
        outcomes: "Outcomes",
        rejection: Rejection | None,
        pairs: Pairs | None,
        fits: int,
        other_pages: bool,
    ) -> Self:
        """Measure the rates, given the rejection and the pairs if there was data for them."""
        kinds = [kind for kind in get_args(Kind) if kind in outcomes.kinds]
        naming = {
            kind: _naming_rates(outcomes.take(outcomes.kinds == kind), rejection)
            for kind in kinds
            if rejection
        }
        typical = float(np.median(outcomes.amounts[outcomes.kinds == "as scanned"]))
        caveats = {
            "With fewer than three writers none can be held out as a stranger, so the model "
            "cannot turn a stranger down.": not rejection,
            "Too few writers are known to have two pages, so known writers were tested on what may "
            "be their training pages. On a new page, fewer will be named, and scores will be "
            "less reliable.": not other_pages,
            "No held-out writer had two pages to compare, so the model cannot `verify`.": not pairs,
        }
        if rejection and rejection.lowest_measured_rate > DEFAULT_RATE:
            count = len(np.unique(outcomes.writers[outcomes.strangers]))
            few = f"{count} strangers are too few to measure a rate of {DEFAULT_RATE:.0%}"
            caveats[f"{few}, so the threshold is a cautious estimate."] = True
        return cls(
            fits=fits,
            identify=naming,
            verify=PairRates.of(pairs, typical) if pairs else None,
            caveats=[sentence for sentence, applies in caveats.items() if applies],
        )

    def lines(self) -> list[str]:
        """Return the rates and the caveats as lines of text."""
        lines = [
            f"  {kind}: correctly named {rates.correctly_named or 'not measured'}; "
            f"strangers accepted {rates.strangers_accepted or 'not measured'}"
            for kind, rates in self.identify.items()
        ]
        if lines:
            limit = f"at most {DEFAULT_RATE:.0%} of strangers"
            lines.insert(0, f"`identify` is set to accept {limit}. In calibration (95% intervals):")
        if pairs := self.verify:
            lines.append(
                f"`verify` had an equal error rate of {pairs.eer:.1%} and a Cllr of "
                f"{pairs.cllr:.2f}, on pairs of samples by {pairs.writers:,} writers."
            )
        return lines + self.caveats


def _naming_rates(outcomes: "Outcomes", rejection: Rejection) -> NamingRates:
    evidence, writers = (outcomes.acceptance, outcomes.amounts), outcomes.writers
    accepted = rejection.accepts(*evidence, DEFAULT_RATE)
    scores = rejection.standardisation.apply(*evidence)
    named = accepted & (outcomes.scores.argmax(axis=1) == writers)
    strangers, known = outcomes.strangers, ~outcomes.strangers & outcomes.covered
    return NamingRates(
        correctly_named=Rate.of(named[known], scores[known], writers[known]),
        strangers_accepted=Rate.of(accepted[strangers], scores[strangers], writers[strangers]),
    )
