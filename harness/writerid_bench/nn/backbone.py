"""A timm model, cut down to the stages that are pooled."""

import logging
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import timm
import torch
from safetensors import SafetensorError, safe_open
from timm.models.resnet import BasicBlock, Bottleneck, ResNet
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from writerid_bench.errors import InputError
from writerid_bench.nn.backbone_names import advice_on, backbone_names
from writerid_bench.nn.weights import HubFile
from writerid_bench.nn.winograd import use_winograd
from writerid_bench.settings import BadSetting

Size = tuple[int, int]

DEFAULT_STAGES = 4
DEFAULT_STRIDE = 16


class Backbone(nn.Module):
    """A timm model for grey images, which returns the activations of the chosen stages."""

    def __init__(
        self, name: str, size: Size, stages: tuple[int, ...] = (), weights: Path | None = None
    ) -> None:
        super().__init__()
        model = _meta_model(name, size)
        # Unlike the default wrapper, this one does not compute the stages beyond the last.
        wrapper = {"feature_cls": "getter"} if hasattr(model, "forward_intermediates") else {}
        self.model: Any = _create(
            name,
            size,
            features_only=True,
            out_indices=sorted(set(stages)) or _default_stages(model),
            pretrained=weights is not None,
            pretrained_cfg_overlay={"file": str(weights)} if weights else None,
            **wrapper,
        )
        self.channels: list[int] = self.model.feature_info.channels()
        settings = _published(name)
        self.mean, self.deviation = float(np.mean(settings.mean)), float(np.mean(settings.std))

    def forward(self, ink: Tensor) -> list[Tensor]:
        """Return each stage's activations, as (crops, rows, columns, channels).

        `ink` is (crops, 1, height, width), from 0 for paper to 1 for black ink.
        """
        grey = (1 - self.mean - ink) / self.deviation
        stages = self.model(grey.contiguous(memory_format=torch.channels_last))
        if getattr(self.model, "output_fmt", "NCHW") == "NCHW":
            return [stage.permute(0, 2, 3, 1) for stage in stages]
        return list(stages)

    def freeze(self) -> Self:
        """Make the network faster to apply, after which it can be neither trained nor saved."""
        self.eval().requires_grad_(False)
        for block in list(self.modules()):
            # In these, a convolution is known to feed only the batch norm after it.
            if isinstance(block, ResNet | BasicBlock | Bottleneck):
                _fold_batch_norms(block)
        use_winograd(self)
        return self


def _fold_batch_norms(block: nn.Module) -> None:
    for (first, conv), (second, norm) in pairwise(list(block.named_children())):
        if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
            setattr(block, first, fuse_conv_bn_eval(conv, norm).requires_grad_(False))
            setattr(block, second, nn.Identity())


@cache
def shapes_only(name: str, size: Size, stages: tuple[int, ...]) -> Backbone:
    """Return a backbone on torch's meta device, which takes no memory and no weights."""
    with torch.device("meta"):
        return Backbone(name, size, stages).eval()


def weights_of(name: str) -> HubFile | None:
    """Return where a backbone's published weights are on the hub, if it has any."""
    settings = _published(name)
    if not settings.hf_hub_id:
        return None
    return HubFile(settings.hf_hub_id, settings.hf_hub_filename or "model.safetensors")


def weights_name(backbone: str) -> str:
    """Name a backbone's pretrained file apart from other backbones' in the same method."""
    return f"weights of {backbone}"


def backbone_files(name: str, local: Path | None) -> dict[str, HubFile | Path]:
    """Return a backbone's weights as a method declares them: the local file, or else the hub's."""
    if local:
        _check_weights(name, local)
    file = local or weights_of(name)
    return {weights_name(name): file} if file else {}


def _check_weights(name: str, file: Path) -> None:
    """Refuse another model's weights, in place of which timm would leave random ones in silence."""
    try:
        with safe_open(file, "pt") as opened:
            stored = set(opened.keys())
    except (OSError, SafetensorError) as error:
        raise InputError(f"weights: {file} cannot be read as safetensors ({error}).") from error
    model = _meta_model(name, fixed_size(name) or (224, 224))
    head = set(model.get_classifier().parameters())
    needed = [key for key, each in model.named_parameters() if each not in head]
    if missing := [key for key in needed if key not in stored]:
        raise InputError(
            f"weights: {file} is not the state dict of timm's {name}, since it lacks {missing[0]}."
        )


def stage_count(name: str, size: Size) -> int:
    """Return the number of stages that a backbone has."""
    return len(_meta_model(name, size).feature_info)


def fixed_size(name: str) -> Size | None:
    """Return the input size of a model that takes one size only, as transformers do, or None."""
    settings = _published(name.partition(".")[0])
    return tuple(settings.input_size[1:]) if settings and settings.fixed_input_size else None


@cache
def check_backbone(name: str, size: Size, stages: tuple[int, ...], pretrained: bool) -> None:
    """Refuse a backbone that timm lacks, or that cannot run on images of that size."""
    if name not in backbone_names():
        raise BadSetting(f"timm has no backbone '{name}'. {advice_on(name)}", "backbone")
    weights = weights_of(name)
    if pretrained and not (weights and weights.name.endswith(".safetensors")):
        message = f"{name} has no safetensors weights on the hub. Set pretrained: false"
        raise BadSetting(message, "backbone")
    try:
        count = stage_count(name, size)
        if all(stage < count for stage in stages):
            with torch.device("meta"):
                shapes_only(name, size, stages)(torch.zeros(2, 1, *size))
            return
    except Exception as error:
        message = f"{name} gives no features of a {size[0]} x {size[1]} image ({error})"
        raise BadSetting(f"{message}. Choose another, or another size", "backbone") from error
    raise BadSetting(f"{name} has stages 0 to {count - 1}", "stages")


def _published(name: str) -> Any:
    return timm.get_pretrained_cfg(name)


@cache
def _meta_model(name: str, size: Size) -> Any:
    with torch.device("meta"):
        return _create(name, size)


def _create(name: str, size: Size, **options: Any) -> Any:
    if _published(name).fixed_input_size:
        options["img_size"] = size
    # At every load, timm warns that the weights of the stages left out are unused.
    logger, quiet = logging.getLogger("timm.models._builder"), logging.Filter("no logger")
    logger.addFilter(quiet)
    try:
        return timm.create_model(name, in_chans=1, **options)
    finally:
        logger.removeFilter(quiet)


def _default_stages(model: Any) -> list[int]:
    """Choose evenly spread stages, since a transformer has a dozen of them at one stride."""
    strides = [model.feature_info[i]["reduction"] for i in range(len(model.feature_info))]
    fine = max(1, sum(stride <= DEFAULT_STRIDE for stride in strides))
    return sorted({round(stage) for stage in np.linspace(0, fine - 1, DEFAULT_STAGES)})
