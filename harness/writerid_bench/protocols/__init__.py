"""Splits of a dataset into folds."""
