"""The interval of docs/statistics.md, recomputed from sample rows with plain loops."""

import math
from collections import defaultdict
from statistics import fmean, pvariance, variance

from scipy import stats


def interval(rows, top):
    """Return the low end, accuracy and high end. A sample's rows come in the order of its seeds."""
    seeds, writers = defaultdict(list), defaultdict(list)
    for row in rows:
        seeds[row["writer"], row["sample"]].append(row["rank"] <= top)
    for (writer, _), hits in seeds.items():
        writers[writer].append(fmean(hits))
    without = [fmean(h for w in writers if w != out for h in writers[w]) for out in writers]
    sizes, mean = [len(hits) for hits in writers.values()], fmean(r["rank"] <= top for r in rows)
    freedom = sum(sizes) ** 2 / sum(size**2 for size in sizes) - 1
    by_writers = (len(writers) - 1) * pvariance(without)
    half = stats.t.ppf(0.975, freedom) * math.sqrt(by_writers)
    odds, stretch = (1 - mean) / mean, math.exp(half / (mean * (1 - mean)))
    low, high = 1 / (1 + odds * stretch), 1 / (1 + odds / stretch)

    shift = (0.5 - mean) / 2 / (freedom + 2)
    count = (mean + shift) * (1 - mean - shift) / (by_writers + shift**2) - 1
    ends = stats.beta((mean + shift) * count, (1 - mean - shift) * count).interval(0.95)
    low, high = (min(low, ends[0]), high) if mean > 0.5 else (low, max(high, ends[1]))

    by_seed, extra = [fmean(hits) for hits in zip(*seeds.values(), strict=True)], 0
    if (others := len(by_seed) - 1) and (by_seeds := variance(by_seed) / len(by_seed)):
        upper = by_seeds * others / stats.chi2.ppf(0.25, others)
        both = (by_writers + upper) ** 2 / (by_writers**2 / freedom + upper**2 / others)
        extra = math.sqrt(stats.t.ppf(0.975, both) ** 2 * (by_writers + by_seeds) - half**2)
    below, above = math.hypot(mean - low, extra), math.hypot(high - mean, extra)
    return [max(0, mean - below), mean, min(1, mean + above)]
