"""Numbers as the reports print them."""

from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # It imports SciPy, which `results` can do without.
    from writerid_bench.evaluation.statistics import Estimate


def percent(share: float, decimals: int = 1) -> str:
    return f"{100 * share:.{decimals}f}"


fine_percent = partial(percent, decimals=2)
"""For the terminal, where no interval stands beside a score."""


def points(difference: float) -> str:
    return f"{100 * difference:+z.1f}"


def points_with_interval(difference: "Estimate") -> str:
    return f"{points(difference.mean)} ({points(difference.low)} to {points(difference.high)})"


def duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds / size:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds:.2g} s"
