"""How often the intervals and tests are wrong, in simulation: error_rates.py [REPEATS]

A writer's own accuracy is drawn from a beta distribution, and their number of samples from a
log-normal one with a median of 33. A seed moves every writer's accuracy by one normal draw.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np

from writerid_bench.evaluation.statistics import (
    ALPHA,
    Tally,
    against_leader,
    estimate,
    paired_difference,
)

ACCURACIES = (0.6, 0.75, 0.9, 0.97, 0.99)


@dataclass(frozen=True)
class Population:
    correlation: float
    """Within a writer. At 75%, 0.1 spreads writers by 14 points (one deviation)."""
    inequality: float
    """The deviation of the log of a writer's count. At 1, the most is some 90 times the fewest."""
    writers: int = 50
    seeds: int = 1
    seed_sd: float = 0.0
    """The deviation over seeds of an entry's accuracy, where that is 75%."""
    seeds_counted: bool = True
    """Whether the statistics are told each seed's accuracy, or only their sum."""

    def sizes(self, rng: np.random.Generator) -> np.ndarray:
        return np.ceil(rng.lognormal(3.5, self.inequality, self.writers)).astype(int)

    def accuracies(self, rng: np.random.Generator, mean: float) -> np.ndarray:
        weight = 1 / self.correlation - 1
        return rng.beta(mean * weight, (1 - mean) * weight, self.writers)

    def entries(self, rng: np.random.Generator, means: list[float]) -> list[Tally]:
        """Half of the writers are as hard for each as for the first, and the rest are unrelated."""
        sizes, first = self.sizes(rng), self.accuracies(rng, means[0])
        alike = rng.random(self.writers) < 0.5
        odds = (np.where(alike, first * m / means[0], self.accuracies(rng, m)) for m in means)
        return [self.tally(rng, sizes, *each) for each in zip(odds, means, strict=True)]

    def tally(
        self, rng: np.random.Generator, sizes: np.ndarray, odds: np.ndarray, mean: float
    ) -> Tally:
        """A lucky seed mends a share of the errors, and an unlucky one spoils as many hits."""
        if self.seed_sd:
            luck = rng.normal(0, self.seed_sd * (1 - mean) / 0.25, (self.seeds, 1))
            odds = np.clip(
                odds + luck * np.where(luck > 0, (1 - odds) / (1 - mean), odds / mean), 0, 1
            )
        hits = rng.binomial(sizes, odds, (self.seeds, self.writers))
        by_seed = (hits.sum(axis=1) / sizes.sum()).tolist() if self.seeds_counted else []
        return Tally(hits.sum(axis=0), sizes, self.seeds, tuple(by_seed))


POPULATIONS = [Population(c, inequality) for c in (0.02, 0.1, 0.2) for inequality in (0, 0.5, 1)]
SEEDED = [
    Population(0.1, 0.5, seeds=seeds, seed_sd=deviation)
    for deviation in (0, 0.02, 0.08)
    for seeds in (1, 2, 3, 5)
]


def coverage(population: Population, accuracy: float, repeats: int) -> float:
    rng = np.random.default_rng(0)
    found = (estimate(*population.entries(rng, [accuracy])) for _ in range(repeats))
    return sum(each.low <= accuracy <= each.high for each in found) / repeats


def paired_coverage(population: Population, repeats: int) -> float:
    rng = np.random.default_rng(0)
    found = (paired_difference(*population.entries(rng, [0.8, 0.75])) for _ in range(repeats))
    return sum(each.low <= 0.05 <= each.high for each in found) / repeats


def false_verdicts(population: Population, entries: int, repeats: int) -> float:
    """How often any of several equally good entries is told from their leader."""
    rng = np.random.default_rng(0)
    tests = (against_leader(population.entries(rng, [0.75] * entries)) for _ in range(repeats))
    return sum(min(each) < ALPHA for each in tests) / repeats


def power(population: Population, repeats: int) -> float:
    """How often a true lead of 10 points is significant."""
    rng = np.random.default_rng(0)
    found = (paired_difference(*population.entries(rng, [0.75, 0.65])) for _ in range(repeats))
    return sum(each.low > 0 for each in found) / repeats


def print_row(settings: list[float], shares: list[float]) -> None:
    cells = [*(f"{each:g}" for each in settings), *(f"{100 * share:.1f}" for share in shares)]
    print(f"| {' | '.join(cells)} |", flush=True)


def print_headings(*headings: str) -> None:
    print(f"\n| {' | '.join(headings)} |\n|{' ---: |' * len(headings)}")


def main(repeats: int = 10_000) -> None:
    at = (f"At {each:.0%}" for each in ACCURACIES)
    print_headings("Correlation", "Inequality", *at, "Difference", "False verdicts")
    for each in POPULATIONS:
        shares = [coverage(each, accuracy, repeats) for accuracy in ACCURACIES]
        shares += [paired_coverage(each, repeats), false_verdicts(each, 10, repeats)]
        print_row([each.correlation, each.inequality], shares)

    verdicts = ["False, of 2", "False, of 10", "Writers alone, of 2", "Power"]
    print_headings("Seed deviation", "Seeds", "At 75%", "At 99%", "Difference", *verdicts)
    for each in SEEDED:
        shares = [coverage(each, 0.75, repeats), coverage(each, 0.99, repeats)]
        shares += [paired_coverage(each, repeats)]
        shares += [false_verdicts(each, entries, repeats) for entries in (2, 10)]
        shares += [false_verdicts(replace(each, seeds_counted=False), 2, repeats)]
        print_row([100 * each.seed_sd, each.seeds], [*shares, power(each, repeats)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
