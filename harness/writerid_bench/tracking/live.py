"""Moved."""

from writerid_bench.tracking.tracker import Tracker

__all__ = ["Tracker"]
