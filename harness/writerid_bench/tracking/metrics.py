"""A standing's scores under their MLflow names."""

from statistics import fmean

from writerid_bench.evaluation.metrics import (
    accuracy,
    accuracy_by_length,
    further_scores,
    validation_top1,
)
from writerid_bench.evaluation.selection import FoldResults
from writerid_bench.trials.fit import CURVE_NAME

Metrics = dict[str, dict[int, float]]
"""Each metric's value by step."""

FIT_SECONDS = "fit_seconds"


def scores_of(standing: FoldResults) -> Metrics:
    metrics: Metrics = {}
    groups = {f"/fold_{fold}": results for fold, results in standing.folds.items()}
    if standing.complete:
        groups[""] = standing.results
        metrics[FIT_SECONDS] = {0: sum(each.info.fit_seconds for each in standing.results)}
        for name, value in further_scores(standing.results).items():
            metrics[f"test/{name}"] = {0: value}
        for lengths, scores in accuracy_by_length(standing.results).items():
            for top, value in (("top1", scores.top1), ("top5", scores.top5)):
                metrics[f"test/{top}/length_{lengths:02}"] = {0: value}
                metrics.setdefault(f"test/{top}/by_length", {})[lengths.shortest] = value
    for suffix, results in groups.items():
        scores = accuracy(results)
        metrics[f"test/top1{suffix}"] = {0: scores.top1}
        metrics[f"test/top5{suffix}"] = {0: scores.top5}
        metrics[f"val/top1{suffix}"] = {0: float(validation_top1(results))}
    return metrics


def control_of(standing: FoldResults) -> Metrics:
    return {"control/top1": {0: accuracy(standing.results).top1}} if standing.complete else {}


def curves_of(standing: FoldResults) -> Metrics:
    """Each fold's training curves, as the mean over the seeds that reached each epoch."""
    metrics: Metrics = {}
    for fold, seeds in standing.folds.items():
        # Version 0.1.0 stored names that make MLflow reject a whole batch.
        for name in filter(CURVE_NAME.fullmatch, seeds[0].info.curves):
            curves = [result.info.curves.get(name, {}) for result in seeds]
            for epoch in curves[0]:
                value = fmean(each[epoch] for each in curves if epoch in each)
                metrics.setdefault(f"epoch/{name}/fold_{fold}", {})[epoch] = value
    return metrics
