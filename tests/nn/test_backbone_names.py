import pytest
from pydantic import ValidationError

from writerid_bench.methods.probe.method import Probe


def refusal(backbone):
    with pytest.raises(ValidationError, match="timm has no backbone") as caught:
        Probe(backbone=backbone)
    return caught.value.errors()[0]["msg"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("xception", "legacy_xception"),
        ("Xception", "legacy_xception"),
        ("tv_resnet50", "resnet50.tv_in1k"),
        ("ig_resnext101_32x16d", "resnext101_32x16d.fb_wsl_ig1b_ft_in1k"),
        ("mobilenet_v2", "mobilenetv2_100"),
        ("mobilnet_v2", "mobilenetv2_100"),
        ("MobileNetV3Small", "mobilenetv3_small_100"),
        ("ResNet50V2", "resnetv2_50"),
        ("EfficientNetB0", "efficientnet_b0"),
        ("efficientnet_v2_s", "tf_efficientnetv2_s"),
        ("vit_b_16", "vit_base_patch16_224"),
        ("regnet_y_16gf", "regnety_160"),
        ("regnet_y_1_6gf", "regnety_016"),
        ("torchvision.models.resnet18", "resnet18"),
        ("timm/resnet18.a1_in1k", "resnet18.a1_in1k"),
        ("hf-hub:timm/resnet18.a1_in1k", "resnet18.a1_in1k"),
    ],
)
def test_another_spelling_is_pointed_to_the_same_network(typed, meant):
    assert refusal(typed).endswith(f"Did you mean '{meant}'?")


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("alexnet", "list_models"),
        ("NASNetMobile", "list_models"),
        ("", "list_models"),
        ("resnet20", "start with 'resnet' include"),
        ("resnext18", "start with 'resnext' include"),
        ("resnet18.nonsense", "The weights of resnet18 include"),
        ("hf-hub:someone/resnet18", "Only timm's own"),
    ],
)
def test_a_network_that_timm_lacks_is_not_taken_for_another(typed, advice):
    assert advice in refusal(typed)
    assert "Did you mean" not in refusal(typed)
