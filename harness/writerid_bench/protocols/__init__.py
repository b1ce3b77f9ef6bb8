"""Evaluation protocols: splitting a dataset into cross-validation folds, and named benchmarks."""
