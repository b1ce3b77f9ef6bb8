from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn

from writerid_bench.nn.backbone import Backbone
from writerid_bench.nn.description import pooled_activations
from writerid_bench.nn.winograd import WinogradConv2d, use_winograd


def error(found, expected):
    return float((found - expected).detach().norm() / expected.detach().norm())


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("size", [(1, 1), (4, 4), (7, 5), (2, 18)])
@pytest.mark.parametrize("bias", [False, True])
def test_outputs_and_gradients_equal_torch_s(size, bias):
    plain, maps = nn.Conv2d(32, 40, 3, padding=1, bias=bias), torch.randn(3, 32, *size)
    use_winograd(fast := deepcopy(plain))
    gradient = torch.randn(3, 40, *size)

    def results(conv):
        output = conv(maps.requires_grad_())
        return output, *torch.autograd.grad(output, [maps, *conv.parameters()], gradient)

    errors = list(map(error, results(fast), results(plain)))
    assert 0 < max(errors) < 1e-5


def test_trained_weights_are_transformed_anew():
    use_winograd(conv := nn.Conv2d(32, 32, 3, padding=1, bias=False))
    with torch.no_grad():
        before = conv(maps := torch.randn(1, 32, 4, 4))
        conv.weight *= 2
        assert error(conv(maps), 2 * before) < 1e-5


@pytest.mark.parametrize(
    "change",
    [{"stride": 2}, {"dilation": 2}, {"padding": 0}, {"groups": 2}, {"padding_mode": "reflect"}],
)
def test_other_convolutions_stay_as_they_are(change):
    use_winograd(conv := nn.Conv2d(32, 32, 3, **{"padding": 1} | change))
    assert not isinstance(conv, WinogradConv2d)


@pytest.mark.parametrize(
    "name", ["resnet18", "test_resnet", "resnet26d", "resnetv2_18", "mobilenetv2_050"]
)
def test_a_frozen_backbone_gives_the_same_maps(name):
    backbone, ink = Backbone(name, (32, 64)), torch.rand(4, 1, 32, 64)
    for each in backbone.modules():
        if isinstance(each, nn.BatchNorm2d):
            nn.init.uniform_(each.weight, 0.5, 1.5)
            each.running_mean.normal_(std=0.1)
    expected = backbone.eval()(ink)
    assert max(map(error, backbone.freeze()(ink), expected)) < 1e-4


@pytest.mark.parametrize("bfloat16", [False, True])
def test_batch_norms_are_folded_only_where_that_hardly_changes_the_rounding(bfloat16):
    backbone = Backbone("test_resnet", (32, 32))
    pooled_activations(backbone, [[np.full((2, 32, 32), 255, np.uint8)]], 8, bfloat16=bfloat16)
    assert isinstance(backbone.model.model.layer1[0].bn1, nn.BatchNorm2d) == bfloat16
