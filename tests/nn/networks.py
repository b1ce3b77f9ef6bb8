"""Tiny configurations of every trained network, and their trainers."""

import numpy as np
import pytest

from tests.fitting import TINY_ENCODER, trial_of
from writerid_bench.methods.base import Fitting
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.word_networks.methods import FragNet, GrRnn

ENCODER = TINY_ENCODER | {"pretrained": False, "precision": "float32", "learning_rate": 1e-4}
WARPED = {"warp": {"alpha": 36, "sigma": 7}, "metric_weight": 1}
WORDS = {"channels": 4, "height": 32, "width": 64, "epochs": 2}
NETWORKS = pytest.mark.parametrize(
    "method",
    [DiffusionEncoder(**ENCODER | WARPED), FragNet(**WORDS, fragment=32), GrRnn(**WORDS)],
    ids=lambda method: method.name,
)


def trainer_of(method, dataset):
    trial = trial_of(method, dataset)
    fitting = Fitting(trial.parts.labelled(trial.fold.train, np.unique(trial.parts.corpus.writers)))
    return method.trainer(fitting)
