"""Syncing a workspace's results to MLflow, and downloading them again.

No other package imports MLflow, and this one uses only MLflow's public interface.
"""
