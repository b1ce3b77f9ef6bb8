"""The scores at the top of a report, beside those of the control and of chance."""

from dataclasses import dataclass
from typing import Self

from writerid_bench.evaluation.metrics import accuracy, reported_validation, retrieval_scores
from writerid_bench.evaluation.statistics import WriterIndex, estimate, seeds_note
from writerid_bench.reports.figures.report_data import ReportData
from writerid_bench.reports.formatting import percent


@dataclass(frozen=True)
class Headline:
    """An entry's main scores, as fractions by their headings, and what to know about them."""

    scores: dict[str, float]
    notes: list[str]
    caution: str
    """A warning if the control does as well as the entry, or else empty."""

    @classmethod
    def of(cls, data: ReportData) -> Self:
        """Return the headline of a report's entry."""
        record, own = data.sweep_entry.record, data.fold_results
        test, control = accuracy(own.results), data.control_results
        scores = {
            "test top-1": test.top1,
            "test top-5": test.top5,
            "test mAP": retrieval_scores(own.results).get("map"),
            "validation top-1": reported_validation(own.results),
            "control top-1": accuracy(control).top1 if control else None,
            "control mAP": retrieval_scores(control).get("map"),
            "chance": record.benchmark.chance,
        }
        interval = estimate(tally := WriterIndex(own.folds).tally(own.folds))
        notes = [
            f"The 95% interval of top-1 is {percent(interval.low)} to {percent(interval.high)}%.",
            seeds_note([data.sweep_entry.entry.name] * tally.seeds_unmeasured).replace("`", ""),
            "The control sees only grey levels, so its score comes from pen and paper."
            if control
            else "The pen-and-paper control has not finished these folds.",
        ]
        matched = bool(control) and not data.warp.alpha and accuracy(control).top1 >= test.top1
        caution = "The control does as well, so this score may owe nothing to the handwriting."
        shown = {name: value for name, value in scores.items() if value is not None}
        return cls(shown, list(filter(None, notes)), caution * matched)
