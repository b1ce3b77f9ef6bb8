"""The `probe` method. Torch is imported only when a network is needed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from writerid_bench.arrays import Arrays, Matrix
from writerid_bench.classifiers.templates import (
    Shrinkage,
    fit_with_copies,
    template_similarity,
    whitened_embedding,
)
from writerid_bench.data.locations import SweepPath
from writerid_bench.imaging.tiling import SIDE_MULTIPLE
from writerid_bench.keys import key_of
from writerid_bench.methods.base import Appetite, Batch, Fitting, Stage
from writerid_bench.methods.capture_blind import CaptureBlind
from writerid_bench.nn.parameters import Precision, Stages
from writerid_bench.nn.weights import HubFile


class Probe(CaptureBlind):
    """A frozen backbone's second-order statistics, under a closed-form classifier."""

    name: ClassVar[str] = "probe"
    appetite: ClassVar[Appetite] = Appetite(memory_gb=2)

    backbone: str = "resnet18"
    """Any timm model, convolutional or transformer."""
    pretrained: bool = True
    """Use the backbone's published weights, rather than random ones."""
    weights: SweepPath | None = None
    """A safetensors file of the backbone's state dict, to use in place of its published weights."""
    stages: Stages = ()
    """The backbone's stages to pool, from 0. Default: up to four, down to a stride of 16."""
    channels: int = Field(48, ge=1, le=128)
    """A wider stage's channels are summed into this many before their covariance is taken."""
    scale: float = Field(1.0, ge=0.05, le=4)
    """Resizes images after they are normalised. Raw images suit the default at about 300 dpi."""
    spread: float | None = Field(None, ge=1, le=100)
    """First resize each sample, by 0.25 to 2, until its ink's rows deviate this many pixels."""
    shrinkage: Shrinkage = 0.5
    """How far the covariance within writers is shrunk. Near 1, nothing is whitened."""
    precision: Precision = "auto"
    """The backbone's number format. `auto` becomes the faster one where the sweep first runs."""

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        from writerid_bench.nn.backbone import check_backbone

        check_backbone(self.backbone, self._size, self.stages, self.pretrained and not self.weights)
        return self

    def unused_parameters(self) -> Iterator[str]:
        yield from super().unused_parameters()
        if not self.pretrained:
            yield "weights"

    def for_machine(self, earlier: Sequence[Mapping[str, Any]] = ()) -> Self:
        from writerid_bench.nn.backbone import shapes_only
        from writerid_bench.nn.precision import bfloat16_suits_cpu

        if self.precision != "auto":
            return self
        network = shapes_only(self.backbone, self._size, self.stages)
        faster = "bfloat16" if bfloat16_suits_cpu(network) else "float32"
        used = {each.get("precision") for each in earlier if each.get("backbone") == self.backbone}
        kept = [each for each in (faster, "float32", "bfloat16") if each in used]
        return self.model_copy(update={"precision": kept[0] if kept else faster})

    def pretrained_files(self) -> Mapping[str, HubFile | Path]:
        from writerid_bench.nn.backbone import backbone_files

        return backbone_files(self.backbone, self.weights) if self.pretrained else {}

    def image_stages(self) -> Sequence[Stage]:
        from writerid_bench.methods.probe.description import SOLE_WEIGHTS, describe
        from writerid_bench.nn.backbone import weights_name

        files = [weights_name(self.backbone), SOLE_WEIGHTS] if self.pretrained else []
        arguments = {"label": self._label, **self._arguments}
        return self.with_copies([Stage(describe, arguments, files, gpu=True)], of_some=True)

    def fit(self, fitting: Fitting) -> Arrays:
        train = fitting.train
        return fit_with_copies(
            train.batch.described,
            self._label,
            train.writers,
            train.texts,
            self.shrinkage,
            standardise=True,
        )

    def score(self, model: Arrays, batch: Batch) -> Matrix:
        return template_similarity(model, batch.described[self._label])

    def embed(self, model: Arrays, batch: Batch) -> Matrix:
        return whitened_embedding(model, batch.described[self._label])

    @property
    def _size(self) -> tuple[int, int]:
        from writerid_bench.nn.backbone import fixed_size

        return fixed_size(self.backbone) or (SIDE_MULTIPLE, SIDE_MULTIPLE)

    @property
    def _arguments(self) -> dict[str, Any]:
        """The stage's arguments. An undecided `auto` is float32, which every CPU runs well."""
        arguments = self.model_dump(include={"backbone", "stages", "channels", "scale", "spread"})
        bfloat16 = self.precision == "bfloat16"
        return arguments | {"bfloat16": bfloat16, "in_pieces": bool(self.normalise)}

    @property
    def _label(self) -> str:
        """The name of the stage's output, which differs between the probes of one method."""
        return f"probe {key_of(self._arguments, self.pretrained, self.mean_copies)}"


def is_probe_stage(stage: Stage) -> bool:
    """Return whether a stage is a probe's, without importing torch to compare its function."""
    return stage.function.__module__ == f"{__package__}.description"


def with_probe_arguments(stage: Stage, **changes: object) -> Stage:
    """Return a probe's stage with other arguments under the same label, or any other unchanged."""
    return (
        replace(stage, arguments={**stage.arguments, **changes}) if is_probe_stage(stage) else stage
    )
