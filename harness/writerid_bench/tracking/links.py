"""Moved."""

from writerid_bench.tracking.ui import DEFAULT_SITE, embedded_experiments, entry_link

__all__ = ["DEFAULT_SITE", "embedded_experiments", "entry_link"]
