"""Accuracies from per-sample ranks."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import fmean

import numpy as np
import pyarrow as pa

from writerid_bench.arrays import Indices, Mask
from writerid_bench.evaluation.open_set import OPEN_SET_SCORES, open_set_scores
from writerid_bench.workspace.results import Result

FURTHER_SCORES = {
    "balanced_top1": "by writer",
    "page_top1": "by page",
    "map": "mAP",
    "eer": "EER",
    "auc": "AUC",
    "cllr": "Cllr",
    **OPEN_SET_SCORES,
}
"""The field name and table heading of each score beyond top-1 and top-5."""
CLLR_NOTE = "Cllr is in bits: 0 is perfect, and 1 is no better than saying nothing."


@dataclass(frozen=True)
class Accuracy:
    """Top-1 and top-5 accuracy over `n` samples, as fractions."""

    n: int
    top1: float
    top5: float

    @classmethod
    def of(cls, ranks: Indices) -> "Accuracy":
        """Compute the accuracies from the true writers' ranks."""
        return cls(len(ranks), _fraction(ranks <= 1), _fraction(ranks <= 5))


@dataclass(frozen=True, order=True)
class Lengths:
    """A word length, or a bin of them."""

    shortest: int
    longest: int

    def __format__(self, spec: str) -> str:
        return "-".join(format(end, spec) for end in sorted({self.shortest, self.longest}))


def accuracy(results: Sequence[Result]) -> Accuracy:
    """Return the accuracy pooled over samples. Seeds test the same ones, so it averages seeds."""
    return Accuracy.of(np.concatenate([result.ranks for result in results]))


def accuracy_by_length(results: Sequence[Result]) -> dict[Lengths, Accuracy]:
    """Return the pooled accuracy for each bin of text lengths, without samples that lack text."""
    ranks = np.concatenate([result.ranks for result in results])
    width = results[0].info.length_bin
    starts = np.concatenate([result.lengths for result in results]) // width * width
    return {
        Lengths(start, start + width - 1): Accuracy.of(ranks[starts == start])
        for start in np.unique(starts[starts >= 0]).tolist()
    }


def further_scores(results: Sequence[Result]) -> dict[str, float]:
    """Return the FURTHER_SCORES that the benchmark has, pooled like `accuracy`."""
    writers, hits, page_hits = [], [], []
    for result in results:
        table = result.test_table(["writer", "page", "page_rank"])
        writers.append(table["writer"])
        hits.append(result.ranks == 1)
        pages = table.group_by(["writer", "page", "page_rank"], use_threads=False).aggregate([])
        page_hits += [rank == 1 for rank in pages["page_rank"].drop_null().to_pylist()]
    numbers = pa.concat_arrays([each.combine_chunks() for each in writers]).dictionary_encode()
    by_writer = np.bincount(numbers.indices, np.concatenate(hits)) / np.bincount(numbers.indices)
    values = {"balanced_top1": by_writer.tolist(), "page_top1": page_hits}
    means = {name: fmean(each) for name, each in values.items() if each}
    return means | retrieval_scores(results) | open_set_scores(results)


def retrieval_scores(results: Sequence[Result]) -> dict[str, float]:
    """Return mAP pooled over samples, and EER, AUC and Cllr averaged over fits, in retrieval."""
    verified = [each for result in results if (each := result.info.verification)]
    if not verified:
        return {}
    precisions = [mean for result in results if (mean := result.mean_precision) is not None]
    costs = [each.cllr for each in verified if each.cllr is not None]
    return {
        "map": fmean(precisions, [len(result.ranks) for result in results]),
        "eer": fmean(each.eer for each in verified),
        "auc": fmean(each.auc for each in verified),
    } | ({"cllr": fmean(costs)} if len(costs) == len(verified) else {})


def validation_top1(results: Sequence[Result]) -> Fraction:
    """Return the mean validation top-1 as an exact fraction, so that rounding decides no tie.

    Results without a validation part do not count, and give 0 if there are no others.
    """
    ranks = [result.validation_ranks for result in results if len(result.validation_ranks)]
    accuracies = (Fraction(int(np.count_nonzero(each == 1)), len(each)) for each in ranks)
    return sum(accuracies, Fraction()) / max(1, len(ranks))


def reported_validation(results: Sequence[Result]) -> float | None:
    """Return the mean validation top-1 to show, or None if no result has a validation part."""
    validated = any(len(result.validation_ranks) for result in results)
    return float(validation_top1(results)) if validated else None


def _fraction(chosen: Mask) -> float:
    return int(np.count_nonzero(chosen)) / len(chosen)
