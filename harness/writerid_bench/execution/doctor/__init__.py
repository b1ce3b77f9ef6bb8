"""The checks of `writerid-bench doctor`. Only `cluster.py` needs Ray, and none needs MLflow."""
