"""Moved."""

from writerid_bench.tracking.attempts import AttemptLog

__all__ = ["AttemptLog"]
