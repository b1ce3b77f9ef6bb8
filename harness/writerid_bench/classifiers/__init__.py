"""Closed-form classifiers over feature vectors: templates, a discriminant and SVMs."""
