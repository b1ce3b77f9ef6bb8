"""Moved."""

from writerid_bench.tracking.client import connected

__all__ = ["connected"]
