"""The `diffusion_encoder` method. Torch is imported only when a network is needed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, get_args

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from writerid_bench.arrays import Arrays, Matrix, nested, prefixed
from writerid_bench.classifiers.templates import embedding_width
from writerid_bench.data.locations import SweepPath
from writerid_bench.features.histograms import FeatureNames
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.methods.base import Appetite, Batch, Fitting, Source, Stage
from writerid_bench.methods.capture_blind import CaptureBlind
from writerid_bench.methods.fusion import VIEWS, Fusion
from writerid_bench.methods.handcrafted import feature_stages
from writerid_bench.nn.parameters import Precision, Stages
from writerid_bench.nn.weights import HubFile
from writerid_bench.settings import BadSetting

if TYPE_CHECKING:
    from writerid_bench.methods.diffusion_encoder.training import EncoderTrainer

Side = Annotated[int, Field(ge=32, le=1024, multiple_of=16)]

FrozenPart = Literal["magnified", "native", "levelled", "texture"]
FROZEN_PARTS: tuple[FrozenPart, ...] = get_args(FrozenPart)
VAE_FILES = {"vae": "diffusion_pytorch_model.safetensors", "vae_config": "config.json"}
DEFAULT_NOISE = 0.5


def _hub_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise ValueError("give a model's name on the hub, such as stabilityai/sd-vae-ft-mse")
    return name


def _in_order(parts: tuple[FrozenPart, ...]) -> tuple[FrozenPart, ...]:
    return tuple(part for part in FROZEN_PARTS if part in parts)


class EncoderParameters(CaptureBlind):
    """The parameters of `diffusion_encoder` that a sweep can set."""

    refit: bool = False
    """After validation, train again on training plus validation for the test."""

    backbone: str = "resnet18"
    """Any timm model, convolutional or transformer."""
    pretrained: bool = True
    """Start from the backbone's published weights."""
    weights: SweepPath | None = None
    """A safetensors file of the backbone's state dict, to use in place of its published weights."""
    init_from: str | None = None
    """Start from the recommended model of an entry in this workspace, named `sweep/entry`."""
    stages: Stages = ()
    """The backbone's stages to pool, from 0. Default: up to four, down to a stride of 16."""
    pooling: Literal["mean", "deviation", "correlation"] = "correlation"
    """What is pooled of each stage's channels. Each choice includes the ones before it."""
    handcrafted: FeatureNames = ("hinge",)
    """Histograms of the whole sample, fused into the style embedding."""
    embedding: int = Field(256, ge=8, le=8192)
    """The size of the style embedding."""
    gallery: bool = True
    """Score by templates of the training samples. False scores by the classifier alone."""
    frozen: Annotated[tuple[FrozenPart, ...], AfterValidator(_in_order)] = FROZEN_PARTS
    """The parts of `fusion` that are kept beside the tuned network, with the same backbone."""
    tuned_share: float = Field(0.1, gt=0, le=1)
    """The tuned network's share of the score, if any parts are frozen."""

    ink: Literal["grey", "binary"] = "grey"
    """Whether the network sees grey levels or Otsu's binarisation."""
    framing: Literal["tiles", "box"] = "tiles"
    """Crops that keep stroke size, pooled at test time; or the whole sample fitted to one box."""
    height: Side = 64
    """The height of a tile or the box, in pixels."""
    width: Side = 64
    """The width of a tile or the box, in pixels."""
    scale: float = Field(1.0, ge=0.05, le=4)
    """Resizes images before they are tiled. Raw images suit the default at about 300 dpi."""
    zoom: float = Field(1.4, ge=1, le=3)
    """Magnifies or shrinks half of the training crops, by up to this factor."""
    warp: Warp = NO_WARP
    """Warps half of the training crops, afresh each time."""

    epochs: int | None = Field(None, ge=1)
    """An epoch takes one crop of each word, and several of each line. Default: from 2 to 16, so
    that about 24,000 crops are trained on."""
    batch_size: int = Field(32, ge=4, multiple_of=2)
    """Crops per step, in pairs by one writer."""
    learning_rate: float = Field(1e-3, gt=0)
    """AdamW's peak rate, between a short warm-up and a linear decay."""
    weight_decay: float = Field(0.05, ge=0)
    """AdamW's weight decay."""
    discount_text: bool = True
    """Keep the encoder from learning who wrote which word, by adding that prior to its logits."""
    metric_weight: float = Field(0.0, ge=0)
    """The weight of a supervised contrastive loss on the embedding, beside the cross-entropy."""
    precision: Precision = "auto"
    """The backbone's number format. `auto` decides by backbone and device as training starts."""
    frozen_precision: Precision = "auto"
    """The number format of the frozen parts, which is as `fusion`'s `precision`."""

    diffusion_weight: float = Field(10.0, ge=0)
    """The weight of the denoising loss. 0 turns the denoiser off."""
    noise: float | None = Field(None, ge=0, le=1)
    """Crops are noised up to this fraction of the schedule. Default: 0.5, or 0 with no denoiser."""
    denoiser_batch: int = Field(16, ge=1)
    """How many of each batch's crops are noised."""
    denoiser_width: int = Field(32, ge=8, multiple_of=8)
    """The channels of the denoiser's decoder. The generator's UNet starts with twice as many."""
    style_from: Literal["same_image", "other_word"] = "other_word"
    """Whose embedding conditions the denoiser: its target's, or another word's by that writer."""
    unlabelled: bool = False
    """Let unlabelled images, if the sweep has any, take the place of half of the noised crops."""

    generated: float = Field(0.0, ge=0, le=10)
    """Images to sample from the generator per real one, and to train on. 0 trains no generator."""
    generator_steps: int = Field(3000, ge=1)
    """The steps that the generator trains for, once for all the trials of a fold and seed."""
    text_condition: bool = True
    """Also condition the generator on the text, where there is one."""
    vae: Annotated[str, AfterValidator(_hub_name)] | None = None
    """Generate in the latents of this diffusers VAE, such as `stabilityai/sd-vae-ft-mse`."""
    generated_noise: float = Field(0.3, gt=0, le=1)
    """Sampling starts from a real word, noised this far. At 1 it starts from noise alone."""
    generated_words: Literal["own", "any"] = "own"
    """Whether a writer's generated images show their own training words, or anyone's."""

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        from writerid_bench.nn.backbone import check_backbone

        check_backbone(
            self.backbone, self.size, self.stages, self._needs_weights and not self.weights
        )
        if self.diffusion_weight and self.noise == 0:
            raise BadSetting("the denoiser needs noise; set diffusion_weight: 0 too", "noise")
        return self

    def unused_parameters(self) -> Iterator[str]:
        yield from super().unused_parameters()
        if self.init_from and not (self.gallery and VIEWS.keys() & self.frozen):
            yield "pretrained"
        if not self._needs_weights:
            yield "weights"
        if not self.gallery:
            yield "frozen"
        if not self._frozen_parts:
            yield "tuned_share"
        if not VIEWS.keys() & self._frozen_parts:
            yield "frozen_precision"
        if self.framing == "box":
            yield "scale"
        if not self.noise_fraction:
            yield "denoiser_batch"
        if not self.diffusion_weight:
            yield from ("style_from", "unlabelled")
        if not (self.diffusion_weight or self.generated):
            yield "denoiser_width"
        if not self.generated:
            yield from ("generator_steps", "text_condition", "vae")
            yield from ("generated_noise", "generated_words")

    @property
    def size(self) -> tuple[int, int]:
        """The height and width of a crop."""
        return self.height, self.width

    @property
    def noise_fraction(self) -> float:
        """The value of `noise`, with its default decided."""
        return DEFAULT_NOISE * bool(self.diffusion_weight) if self.noise is None else self.noise

    @property
    def _frozen_parts(self) -> list[str]:
        """The frozen parts in use. A view needs published or given weights, and enough stages."""
        from writerid_bench.nn.backbone import stage_count

        stages = stage_count(self.backbone, self.size) if self.pretrained else 0
        return [
            part
            for part in (self.frozen if self.gallery else ())
            if part not in VIEWS or max(VIEWS[part].get("stages", [0])) < stages
        ]

    @property
    def _needs_weights(self) -> bool:
        views = self.gallery and bool(VIEWS.keys() & self.frozen)
        return self.pretrained and (views or not self.init_from)


class DiffusionEncoder(EncoderParameters):
    """A backbone tuned to name writers and to denoise their words, beside its frozen features."""

    name: ClassVar[str] = "diffusion_encoder"
    appetite: ClassVar[Appetite] = Appetite(cpus=8, gpu=True, memory_gb=3, several_gpus=True)
    unstored_parameters: ClassVar[Mapping[str, Any]] = {"normalise": False, "frozen": ()}

    def for_machine(self, earlier: Sequence[Mapping[str, Any]] = ()) -> Self:
        if not (fusion := self._fusion()):
            return self
        used = [{**each, "precision": each.get("frozen_precision")} for each in earlier]
        return self.model_copy(update={"frozen_precision": fusion.for_machine(used).precision})

    def image_stages(self) -> Sequence[Stage]:
        own = self.with_copies(feature_stages(self.handcrafted, normalised=self.normalise))
        return [*own, *(fusion.image_stages() if (fusion := self._fusion()) else ())]

    def fold_stage(self) -> Stage | None:
        if not self.generated:
            return None
        from writerid_bench.methods.diffusion_encoder.generator import train_generator

        arguments = {
            "steps": self.generator_steps,
            "width": 2 * self.denoiser_width,
            "text_condition": self.text_condition,
        }
        files, normalise = tuple(VAE_FILES), self.normalise
        return Stage(
            train_generator, arguments, files, gpu=True, normalise=normalise, labelled=True
        )

    def pretrained_files(self) -> Mapping[str, HubFile | Path]:
        from writerid_bench.nn.backbone import backbone_files

        files = backbone_files(self.backbone, self.weights) if self._needs_weights else {}
        if self.vae and self.generated:
            files |= {name: HubFile(self.vae, file) for name, file in VAE_FILES.items()}
        return files

    def source(self) -> Source | None:
        alike = ("backbone", "stages", "pooling", "height", "width")
        return Source(self.init_from, alike) if self.init_from else None

    def trainer(self, fitting: Fitting) -> "EncoderTrainer":
        """Return the trainer of a new encoder."""
        from writerid_bench.methods.diffusion_encoder.training import EncoderTrainer

        return EncoderTrainer(self, fitting)

    def fit(self, fitting: Fitting) -> Arrays:
        from writerid_bench.methods.diffusion_encoder.scoring import model_of

        model = model_of(self.trainer(fitting).run(), fitting.train, self)
        frozen = fusion.fit(fitting) if (fusion := self._fusion()) else {}
        return {**model, **prefixed(frozen=frozen)}

    def score(self, model: Arrays, batch: Batch) -> Matrix:
        from writerid_bench.methods.diffusion_encoder.scoring import Inputs, score_with

        tuned, share = score_with(model, Inputs(batch, self)), self.tuned_share
        if not (fusion := self._fusion()):
            return tuned
        return share * tuned + (1 - share) * fusion.score(nested(model, "frozen"), batch)

    def embed(self, model: Arrays, batch: Batch) -> Matrix:
        from writerid_bench.methods.diffusion_encoder.scoring import Inputs, embed_with

        tuned, share = embed_with(model, Inputs(batch, self)), self.tuned_share
        if not (fusion := self._fusion()):
            return tuned
        frozen = fusion.embed(nested(model, "frozen"), batch)
        return np.hstack([share**0.5 * tuned, (1 - share) ** 0.5 * frozen])

    def embedding_parts(self, model: Arrays) -> Mapping[str, int]:
        if not (fusion := self._fusion()):
            return {}
        tuned = embedding_width(nested(model, "templates"))
        return {"tuned": tuned, **fusion.embedding_parts(nested(model, "frozen"))}

    def _fusion(self) -> Fusion | None:
        """Return the frozen parts as the `fusion` method, whose stages they therefore share."""
        if not (parts := self._frozen_parts):
            return None
        shared = self.model_dump(include={"backbone", "weights", "normalise", "copies"})
        others = {part: 0 for part in FROZEN_PARTS if part not in parts}
        return Fusion.model_validate(shared | others | {"precision": self.frozen_precision})
