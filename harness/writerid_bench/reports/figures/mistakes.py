"""Counting an entry's mistakes by writer, and by pair of writers."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from statistics import fmean

from writerid_bench.workspace.results import Result


@dataclass(frozen=True)
class Confusion:
    """How often one writer's test samples were attributed to another writer."""

    writer: str
    taken_for: str
    times: int
    tested: int
    """How many of the writer's samples were tested, counting each sample once for each seed."""
    mean_rank: float
    """The mean rank of the true writer in these mistakes."""
    sample: str
    """The name of the mistaken sample with the longest text, since a comma shows little."""


@dataclass(frozen=True)
class WriterMistakes:
    """One writer's confusions with others, with the commonest first."""

    confusions: list[Confusion]

    @property
    def commonest(self) -> Confusion:
        """The confusion that happened most often."""
        return self.confusions[0]

    @property
    def times(self) -> int:
        """How many of the writer's tests were mistaken."""
        return sum(each.times for each in self.confusions)

    @property
    def mean_rank(self) -> float:
        """The mean rank of the true writer in all these mistakes."""
        return sum(each.mean_rank * each.times for each in self.confusions) / self.times


@dataclass(frozen=True)
class Mistakes:
    """All the mistakes in some results."""

    pairs: list[Confusion]
    """The commonest first. Ties go to the greater share of tests, and then the worse rank."""
    writers: list[WriterMistakes]
    """The greatest share of tests first. Ties go to more mistakes, and then the worse rank."""
    writers_tested: int

    @classmethod
    def of(cls, results: Iterable[Result]) -> "Mistakes":
        """Count the test samples whose writer was not ranked first."""
        tested = defaultdict[str, int](int)
        mistaken = defaultdict[tuple[str, str], list[tuple[int, str, int]]](list)
        for result in results:
            table = result.test_table(["writer", "predicted", "length", "sample", "rank"])
            for writer in table["writer"].to_pylist():
                tested[writer] += 1
            for row in table.filter(result.ranks > 1).to_pylist():
                sample = row["length"], row["sample"], row["rank"]
                mistaken[row["writer"], row["predicted"]].append(sample)
        pairs = [
            Confusion(*pair, len(own), tested[pair[0]], fmean(it[2] for it in own), max(own)[1])
            for pair, own in sorted(mistaken.items())
        ]
        pairs.sort(key=lambda each: (-each.times, each.tested, -each.mean_rank))
        by_writer = defaultdict[str, list[Confusion]](list)
        for pair in pairs:
            by_writer[pair.writer].append(pair)
        writers = sorted(
            map(WriterMistakes, by_writer.values()),
            key=lambda it: (-Fraction(it.times, it.commonest.tested), -it.times, -it.mean_rank),
        )
        return cls(pairs, writers, len(tested))
