"""A user's method that is made of built-in ones."""

import numpy as np
import pytest

from tests.fitting import TINY_ENCODER, batch_of, trial_of
from writerid_bench.arrays import nested, prefixed
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.methods.base import Method
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.probe.method import Probe
from writerid_bench.methods.style_svm.method import StyleSvm

PROBE = {"backbone": "test_resnet", "channels": 8}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return load_dataset(Synthetic(writers=3, pages=3, words=2), tmp_path_factory.mktemp("images"))


class Pair(Method):
    first: Method
    second: Method

    def pretrained_files(self):
        return {**self.first.pretrained_files(), **self.second.pretrained_files()}

    def image_stages(self):
        return [*self.first.image_stages(), *self.second.image_stages()]

    def fit(self, fitting):
        return prefixed(first=self.first.fit(fitting), second=self.second.fit(fitting))

    def score(self, model, batch):
        first = self.first.score(nested(model, "first"), batch)
        return first + self.second.score(nested(model, "second"), batch)


def scores_of(method, dataset):
    trial = trial_of(method, dataset)
    return trial.scores(trial.fit_once(0)[0], trial.fold.test)


@pytest.mark.parametrize(
    "change",
    [
        {"backbone": "test_convnext", "pretrained": False},
        {"stages": (0, 1)},
        {"channels": 4},
        {"pretrained": False},
        {"precision": "bfloat16"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_two_probes_each_keep_their_own_features(change, dataset):
    first, second = Probe(**PROBE), Probe(**PROBE | change)
    apart = scores_of(first, dataset) + scores_of(second, dataset)
    np.testing.assert_array_equal(scores_of(Pair(first=first, second=second), dataset), apart)


def test_two_probes_each_get_their_own_weights():
    pair = Pair(first=Probe(backbone="resnet18"), second=Probe(backbone="resnet34"))
    given = [stage.among(pair.pretrained_files()).values() for stage in pair.image_stages()]
    assert [[file.repository for file in files] for files in given] == [
        *[["timm/resnet18.a1_in1k"]] * 2,
        *[["timm/resnet34.a1_in1k"]] * 2,
    ]


def test_methods_that_count_one_feature_declare_one_stage_for_it(dataset):
    pair = Pair(
        first=StyleSvm(features=("angles", "hinge")),
        second=DiffusionEncoder(**TINY_ENCODER, normalise=False),
    )
    stages = {str(stage): stage for stage in pair.image_stages()}.values()
    images = [next(iter(dataset.images))]
    assert [name for stage in stages for name in stage.run({}, batch_of(images))] == [
        "angles",
        "hinge",
    ]


def test_raw_and_normalised_counts_of_one_feature_stay_apart(dataset):
    first, second = StyleSvm(features=("hinge",), styles="none"), DiffusionEncoder(**TINY_ENCODER)
    apart = scores_of(first, dataset) + scores_of(second, dataset)
    np.testing.assert_array_equal(scores_of(Pair(first=first, second=second), dataset), apart)
