"""An old import path, until reports/ uses `known_samples`."""

from writerid_bench.inference.known_samples import spread_by_writer

__all__ = ["spread_by_writer"]
