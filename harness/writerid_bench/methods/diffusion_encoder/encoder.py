"""The network that turns crops into a style embedding, and that into writers' scores."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from writerid_bench.methods.diffusion_encoder.method import EncoderParameters
from writerid_bench.nn.backbone import Backbone
from writerid_bench.nn.precision import MixedPrecision

CORRELATED_CHANNELS = 32
SMALLEST_VARIANCE = 1e-4


class Encoder(nn.Module):
    """A backbone's pooled stages and handcrafted histograms, fused into a style embedding."""

    def __init__(
        self, params: EncoderParameters, bins: int, writers: int, weights: Path | None = None
    ) -> None:
        super().__init__()
        self.backbone = Backbone(params.backbone, params.size, params.stages, weights)
        self.pools = nn.ModuleList(Pool(each, params.pooling) for each in self.backbone.channels)
        pooled = sum(Pool.size(each, params.pooling) for each in self.backbone.channels)
        self.pooled_size = pooled
        self.standardise = _norm(pooled)
        self.histograms = Histograms(bins) if bins else nn.Identity()
        self.fuse = nn.Sequential(
            nn.Linear(pooled + bins, params.embedding, bias=False), _norm(params.embedding)
        )
        self.classify = nn.Linear(params.embedding, writers, bias=False)
        self.precision = MixedPrecision(params.precision, self.backbone)

    def load_backbone(self, other: Mapping[str, Tensor]) -> None:
        """Load the parts of another encoder's state that do not depend on its writers."""
        for name, part in (("backbone.", self.backbone), ("pools.", self.pools)):
            part.load_state_dict(
                {k.removeprefix(name): other[k] for k in other if k.startswith(name)}
            )

    @torch.no_grad()
    def calibrate(self, chunks: Iterable[Tensor], histograms: Tensor) -> None:
        """Set the head's running statistics from these crops, as the backbone sees them in testing.

        Pooled statistics vary so little that the head magnifies any lag in the backbone's own.
        """
        self.train().backbone.eval()
        pooled = torch.cat([self.pool(self.maps(chunk)) for chunk in chunks])
        self.embed(pooled, histograms)

    def maps(self, ink: Tensor) -> list[Tensor]:
        """Return the backbone's maps of (crops, 1, height, width) ink, in float32."""
        with self.precision.autocast(ink):
            return [each.float() for each in self.backbone(ink)]

    def pool(self, maps: Iterable[Tensor]) -> Tensor:
        """Return the statistics of the backbone's maps, with a row per crop."""
        pairs = zip(self.pools, maps, strict=True)
        return torch.cat([pool(each.flatten(1, -2)) for pool, each in pairs], dim=1)

    def embed(self, pooled: Tensor, histograms: Tensor) -> Tensor:
        """Return the style embeddings of pooled statistics and their samples' histograms."""
        inputs = torch.cat([self.standardise(pooled), self.histograms(histograms)], dim=1)
        embedding: Tensor = self.fuse(inputs)
        return embedding


class Pool(nn.Module):
    """Pools one stage's channels over all positions, which forgets where the ink was."""

    def __init__(self, channels: int, pooling: str) -> None:
        super().__init__()
        self.pooling = pooling
        narrow = pooling == "correlation" and channels > CORRELATED_CHANNELS
        self.narrow = nn.Linear(channels, CORRELATED_CHANNELS, False) if narrow else nn.Identity()

    @staticmethod
    def size(channels: int, pooling: str) -> int:
        """Return how many statistics a stage of that many channels is pooled into."""
        kept = min(channels, CORRELATED_CHANNELS)
        sizes = {"mean": channels, "deviation": 2 * channels}
        return sizes.get(pooling, 2 * channels + kept * (kept - 1) // 2)

    def forward(self, stage: Tensor) -> Tensor:
        """Pool (crops, positions, channels) activations into (crops, statistics)."""
        statistics = [mean := stage.mean(1)]
        if self.pooling != "mean":
            statistics.append(_root(stage.square().mean(1) - mean.square()))
        if self.pooling == "correlation":
            stage, mean = self.narrow(stage), self.narrow(mean)
            covariance = stage.mT @ stage / stage.shape[1] - mean[:, :, None] * mean[:, None]
            deviation = _root(covariance.diagonal(dim1=1, dim2=2))
            correlation = covariance / (deviation[:, :, None] * deviation[:, None])
            kept = mean.shape[1]
            rows, columns = torch.triu_indices(kept, kept, 1, device=stage.device)
            statistics.append(correlation.flatten(1).index_select(1, rows * kept + columns))
        return torch.cat(statistics, dim=1)


class Histograms(nn.Module):
    """Handcrafted features on their way into the embedding.

    They are the same for every crop of a sample, so a network that could lean on them would learn
    the training samples by heart and leave its backbone idle. Dropout keeps it from that.
    """

    SHOWN = 0.5
    WEIGHT = 0.5

    def __init__(self, bins: int) -> None:
        super().__init__()
        self.standardise = nn.Sequential(_norm(bins, affine=False), nn.Dropout(0.5))

    def forward(self, histograms: Tensor) -> Tensor:
        """Standardise and weight histograms, and in training hide some of them."""
        shown = torch.rand_like(histograms[:, :1]) < self.SHOWN if self.training else self.SHOWN
        weighted: Tensor = self.WEIGHT * shown * self.standardise(histograms)
        return weighted


def _norm(size: int, affine: bool = True) -> nn.Module:
    """Return a batch norm that keeps only its last batch's statistics, which `calibrate` sets."""
    return nn.BatchNorm1d(size, momentum=1.0, affine=affine)


def _root(variance: Tensor) -> Tensor:
    return variance.clamp(min=SMALLEST_VARIANCE).sqrt()
