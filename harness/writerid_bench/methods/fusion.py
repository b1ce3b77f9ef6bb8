"""The `fusion` method, which averages the scores of several probes."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from writerid_bench.arrays import Arrays, Matrix, nested, prefixed
from writerid_bench.classifiers.templates import embedding_width
from writerid_bench.data.locations import SweepPath
from writerid_bench.methods.base import Appetite, Batch, Fitting, Method, Stage
from writerid_bench.methods.capture_blind import CaptureBlind
from writerid_bench.methods.probe.method import Probe
from writerid_bench.methods.texture import Texture
from writerid_bench.nn.parameters import Precision
from writerid_bench.nn.weights import HubFile
from writerid_bench.settings import BadSetting

Weight = Annotated[float, Field(ge=0, le=100)]

VIEWS: dict[str, dict[str, Any]] = {
    "magnified": {"stages": (0, 1, 2), "channels": 64, "scale": 2},
    "native": {},
    "levelled": {"stages": (1, 2, 3), "spread": 12},
}
"""The parameters of each probe. `native` is the default one, so the two share its stage."""


class Fusion(CaptureBlind):
    """The weighted mean score of one backbone's probes at three sizes, and of texture."""

    name: ClassVar[str] = "fusion"
    appetite: ClassVar[Appetite] = Appetite(memory_gb=3)

    backbone: str = "resnet18"
    """Any timm model with published weights and four or more stages."""
    weights: SweepPath | None = None
    """A safetensors file of the backbone's state dict, to use in place of its published weights."""
    magnified: Weight = 1.0
    """The weight of the early stages at twice the size, which see how strokes are made."""
    native: Weight = 0.5
    """The weight of the default `probe`."""
    levelled: Weight = 0.4
    """The weight of the later stages at one height of writing, which see shape at any zoom."""
    texture: Weight = 0.4
    """The weight of the default `texture`. A part with a weight of 0 is not computed."""
    precision: Precision = "auto"
    """The backbone's number format. `auto` becomes the faster one where the sweep first runs."""

    @model_validator(mode="after")
    def _has_parts(self) -> Self:
        if not self._parts():
            raise BadSetting("every weight is 0; raise at least one", "magnified")
        return self

    def unused_parameters(self) -> Iterator[str]:
        yield from super().unused_parameters()
        parts = list(self._normalised_weights())
        if parts == ["texture"]:
            yield from ("backbone", "weights", "precision")
        elif len(parts) == 1:
            # A lone probe has the whole score, whatever its weight.
            yield parts[0]

    def for_machine(self, earlier: Sequence[Mapping[str, Any]] = ()) -> Self:
        probes = (part for part in self._parts().values() if isinstance(part, Probe))
        if (probe := next(probes, None)) is None:
            return self
        return self.model_copy(update={"precision": probe.for_machine(earlier).precision})

    def pretrained_files(self) -> Mapping[str, HubFile | Path]:
        files = (part.pretrained_files() for part in self._parts().values())
        return {name: file for each in files for name, file in each.items()}

    def image_stages(self) -> Sequence[Stage]:
        return [stage for part in self._parts().values() for stage in part.image_stages()]

    def fit(self, fitting: Fitting) -> Arrays:
        return prefixed(**{name: part.fit(fitting) for name, part in self._parts().items()})

    def score(self, model: Arrays, batch: Batch) -> Matrix:
        weights, parts = self._normalised_weights(), self._parts().items()
        scores = [weights[name] * part.score(nested(model, name), batch) for name, part in parts]
        return np.asarray(sum(scores))

    def embed(self, model: Arrays, batch: Batch) -> Matrix:
        """Join the parts' embeddings, so that a cosine is the weighted mean of their cosines."""
        weights, parts = self._normalised_weights(), self._parts().items()
        rows = [
            weights[name] ** 0.5 * part.embed(nested(model, name), batch) for name, part in parts
        ]
        return np.hstack(rows)

    def embedding_parts(self, model: Arrays) -> Mapping[str, int]:
        return {name: embedding_width(nested(model, name)) for name in self._normalised_weights()}

    def _normalised_weights(self) -> dict[str, float]:
        weights = self.model_dump(include={*VIEWS, "texture"})
        return {name: each / sum(weights.values()) for name, each in weights.items() if each}

    def _parts(self) -> dict[str, Method]:
        blind = self.model_dump(include={"normalise", "copies"})
        shared = blind | self.model_dump(include={"backbone", "weights", "precision"})
        return {
            name: Probe(**shared, **VIEWS[name]) if name in VIEWS else Texture(**blind)
            for name in self._normalised_weights()
        }
