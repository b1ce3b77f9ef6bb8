"""Exported models: training one on all the data, storing it, and identifying writers."""
