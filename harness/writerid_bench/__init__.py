"""A benchmark harness for offline writer identification."""

__version__ = "0.1.0"
