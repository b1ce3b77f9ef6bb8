"""The `diffusion_encoder` method. Torch is imported only when a network is needed."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from writerid_bench.arrays import Arrays, Matrix
from writerid_bench.methods.base import Appetite, Batch, Fitting, HubFile, Source, Stage
from writerid_bench.methods.diffusion_encoder.parameters import EncoderParameters
from writerid_bench.methods.handcrafted import feature_stages


class DiffusionEncoder(EncoderParameters):
    """A pretrained backbone fused with hinge features, and a style-conditioned denoiser."""

    name: ClassVar[str] = "diffusion_encoder"
    appetite: ClassVar[Appetite] = Appetite(cpus=8, gpu=True, memory_gb=3, several_gpus=True)

    def image_stages(self) -> Sequence[Stage]:
        return feature_stages(self.handcrafted)

    def pretrained_files(self) -> Mapping[str, HubFile]:
        from writerid_bench.methods.networks.backbone import weights_of

        files = {}
        if self.pretrained and not self.init_from and (weights := weights_of(self.backbone)):
            files["backbone"] = weights
        if self.vae and self.diffusion_weight:
            files["vae"] = HubFile(self.vae, "diffusion_pytorch_model.safetensors")
            files["vae_config"] = HubFile(self.vae, "config.json")
        return files

    def source(self) -> Source | None:
        alike = ("backbone", "stages", "pooling", "height", "width")
        return Source(self.init_from, alike) if self.init_from else None

    def fit(self, fitting: Fitting) -> Arrays:
        from writerid_bench.methods.diffusion_encoder.model import model_of
        from writerid_bench.methods.diffusion_encoder.training import Training

        return model_of(Training(self, fitting).run(), fitting.train, self)

    def score(self, model: Arrays, batch: Batch) -> Matrix:
        from writerid_bench.methods.diffusion_encoder.model import score_with

        return score_with(model, batch, self)

    def embed(self, model: Arrays, batch: Batch) -> Matrix:
        from writerid_bench.methods.diffusion_encoder.model import embed_with

        return embed_with(model, batch, self)
