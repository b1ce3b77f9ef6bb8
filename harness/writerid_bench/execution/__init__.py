"""Stages and trials on Ray. No other package imports Ray."""
