"""The start-up work that the fork server does once, so that no worker has to repeat it."""

from contextlib import suppress
from importlib import import_module

import numpy as np

from writerid_bench.features.histograms import FEATURES, count_features
from writerid_bench.methods.pen_and_paper import PenAndPaper
from writerid_bench.trials.keys import code_of

MODULES = (
    "writerid_bench.execution.tune_adapter",
    "writerid_bench.execution.resources",
    "writerid_bench.methods.style_svm.method",
    "writerid_bench.methods.style_svm.lda",
    "sklearn.svm",
    # Ray imports these in every worker or agent.
    "aiohttp.web",
    "pydantic.v1",
    "starlette.datastructures",
)
"""Torch is not among them, since a worker must choose its GPUs and threads before it is loaded."""


def preload() -> None:
    """Import what most workers need, read the harness's source for its keys, and start numba."""
    for module in MODULES:
        with suppress(ImportError):
            import_module(module)
    code_of(PenAndPaper())
    count_features([np.zeros((1, 1), np.uint8)], list(FEATURES))
