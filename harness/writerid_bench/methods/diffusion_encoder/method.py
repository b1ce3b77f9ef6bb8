"""The `diffusion_encoder` method. Torch is imported only when a network is needed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from writerid_bench.arrays import Arrays, Matrix
from writerid_bench.features.histograms import FeatureNames
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.methods.base import Appetite, Batch, Fitting, Source, Stage
from writerid_bench.methods.capture_blind import CaptureBlind
from writerid_bench.methods.handcrafted import feature_stages
from writerid_bench.nn.parameters import Precision, Stages
from writerid_bench.nn.weights import HubFile
from writerid_bench.settings import BadSetting

if TYPE_CHECKING:
    from writerid_bench.methods.diffusion_encoder.training import EncoderTrainer

Side = Annotated[int, Field(ge=32, le=1024, multiple_of=16)]

VAE_FILES = {"vae": "diffusion_pytorch_model.safetensors", "vae_config": "config.json"}


def _hub_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise ValueError("give a model's name on the hub, such as stabilityai/sd-vae-ft-mse")
    return name


class EncoderParameters(CaptureBlind):
    """The parameters of `diffusion_encoder` that a sweep can set."""

    refit: bool = False
    """After validation, train again on training plus validation for the test."""

    backbone: str = "mobilenetv2_100"
    """Any timm model, convolutional or transformer."""
    pretrained: bool = True
    """Start from the backbone's published weights."""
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
    """Blend the classifier's scores with each writer's nearest training samples."""

    ink: Literal["grey", "binary"] = "grey"
    """Whether the network sees grey levels or Otsu's binarisation."""
    framing: Literal["tiles", "box"] = "tiles"
    """Crops that keep stroke size, pooled at test time; or the whole sample fitted to one box."""
    height: Side = 64
    """The height of a tile or the box, in pixels."""
    width: Side = 128
    """The width of a tile or the box, in pixels."""
    scale: float = Field(1.0, ge=0.05, le=4)
    """Resizes images before they are tiled. Raw images suit the default at about 300 dpi."""
    zoom: float = Field(1.4, ge=1, le=3)
    """Magnifies or shrinks half of the training crops, by up to this factor."""
    warp: Warp = NO_WARP
    """Warps half of the training crops, afresh each time."""

    epochs: int = Field(16, ge=1)
    """An epoch takes one crop of each word, and several of each line."""
    batch_size: int = Field(32, ge=4, multiple_of=2)
    """Crops per step, in pairs by one writer."""
    learning_rate: float = Field(2e-3, gt=0)
    """AdamW's peak rate, between a short warm-up and a linear decay."""
    weight_decay: float = Field(0.05, ge=0)
    """AdamW's weight decay."""
    discount_text: bool = True
    """Keep the encoder from learning who wrote which word, by adding that prior to its logits."""
    metric_weight: float = Field(0.0, ge=0)
    """The weight of a supervised contrastive loss on the embedding, beside the cross-entropy."""
    precision: Precision = "auto"
    """The backbone's number format. `auto` decides by backbone and device as training starts."""

    diffusion_weight: float = Field(0.0, ge=0)
    """The weight of the denoising loss. 0 turns the denoiser off, and 30 is a fair start."""
    style_from: Literal["same_image", "other_word"] = "other_word"
    """Whose embedding conditions the denoiser: its target's, or another word's by that writer."""
    text_condition: bool = True
    """Also condition the denoiser on the text, where there is one."""
    vae: Annotated[str, AfterValidator(_hub_name)] | None = None
    """Denoise in the latents of this diffusers VAE, such as `stabilityai/sd-vae-ft-mse`."""
    denoiser_width: int = Field(32, ge=8, multiple_of=8)
    """Channels in the UNet's first level."""
    denoiser_batch: int = Field(8, ge=1)
    """How many of each batch's samples are denoised."""
    generated: float = Field(0.0, ge=0, le=10)
    """Images to sample from the denoiser per real one, and to train on in the later epochs."""
    generated_noise: float = Field(0.3, gt=0, le=1)
    """Sampling starts from a real word, noised this far. At 1 it starts from noise alone."""
    generated_words: Literal["own", "any"] = "own"
    """Whether a writer's generated images show their own training words, or anyone's."""

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        from writerid_bench.nn.backbone import check_backbone

        check_backbone(
            self.backbone, self.size, self.stages, self.pretrained and not self.init_from
        )
        if self.generated and not self.diffusion_weight:
            raise BadSetting("generating needs the denoiser; set diffusion_weight", "generated")
        if self.generated and self.epochs < 2:
            raise BadSetting("the denoiser must train first; set epochs to 2 or more", "generated")
        return self

    def unused_parameters(self) -> Iterator[str]:
        yield from super().unused_parameters()
        if self.init_from:
            yield "pretrained"
        if self.framing == "box":
            yield "scale"
        if not self.diffusion_weight:
            yield from ("style_from", "text_condition", "vae", "denoiser_width", "denoiser_batch")
        if not self.generated:
            yield from ("generated_noise", "generated_words")

    @property
    def size(self) -> tuple[int, int]:
        """The height and width of a crop."""
        return self.height, self.width


class DiffusionEncoder(EncoderParameters):
    """A pretrained backbone fused with hinge features, and a style-conditioned denoiser."""

    name: ClassVar[str] = "diffusion_encoder"
    appetite: ClassVar[Appetite] = Appetite(cpus=8, gpu=True, memory_gb=3, several_gpus=True)

    def image_stages(self) -> Sequence[Stage]:
        return self.with_copies(feature_stages(self.handcrafted, normalised=self.normalise))

    def pretrained_files(self) -> Mapping[str, HubFile]:
        from writerid_bench.nn.backbone import weights_of

        files = {}
        if self.pretrained and not self.init_from and (weights := weights_of(self.backbone)):
            files["backbone"] = weights
        if self.vae and self.diffusion_weight:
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

        return model_of(self.trainer(fitting).run(), fitting.train, self)

    def score(self, model: Arrays, batch: Batch) -> Matrix:
        from writerid_bench.methods.diffusion_encoder.scoring import score_with

        return score_with(model, batch, self)

    def embed(self, model: Arrays, batch: Batch) -> Matrix:
        from writerid_bench.methods.diffusion_encoder.scoring import embed_with

        return embed_with(model, batch, self)
