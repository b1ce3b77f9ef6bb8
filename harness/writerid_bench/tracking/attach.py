"""Moved."""

from writerid_bench.tracking.sync import attach_files

__all__ = ["attach_files"]
