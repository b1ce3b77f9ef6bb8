"""The `style_svm` method."""

from collections.abc import Iterator, Sequence
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from writerid_bench.arrays import Arrays, Matrix
from writerid_bench.classifiers.svm import (
    fit_least_squares,
    fit_pairwise,
    score_least_squares,
    score_pairwise,
)
from writerid_bench.features.histograms import FeatureNames, root_frequencies
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.methods.base import Batch, Fitting, Method, Stage
from writerid_bench.methods.handcrafted import feature_stages
from writerid_bench.methods.style_svm.styles import learn_styles, style_vectors

MAX_PAIRWISE_SAMPLES = 16_000
MAX_PAIRWISE_WRITERS = 200


class StyleSvm(Method):
    """Handcrafted features, writing styles learnt from them, and an SVM (Bhardwaj et al.)."""

    name: ClassVar[str] = "style_svm"

    features: FeatureNames = Field(("angles",), min_length=1)
    """The handcrafted histograms that describe a sample."""
    styles: Literal["none", "lda", "kmeans", "hierarchical"] = "lda"
    """How a sample's style vector is made: as its proportions of LDA topics, as its distances to
    clusters of the training samples, or not at all."""
    topics: int = Field(10, ge=2, le=10_000)
    """The number of writing styles, which are LDA topics or clusters."""
    with_features: bool = True
    """Append the features to the style vector. With no styles, they are always used."""
    C: float = Field(10.0, gt=0)
    """The SVM's penalty on margin errors."""
    gamma: Literal["scale"] | Annotated[float, Field(gt=0)] = "scale"
    """The RBF kernel's coefficient, on standardised inputs. `scale` is 0.5 / the number of
    inputs."""
    solver: Literal["auto", "pairwise", "least_squares"] = "auto"
    """The kind of SVM. `auto` becomes `pairwise` (one against one) up to 16,000 training samples
    and 200 writers, and `least_squares` beyond."""
    warp: Warp = NO_WARP
    """An elastic warp for data augmentation, which adds a warped copy of each training image."""

    def unused_parameters(self) -> Iterator[str]:
        """Yield the parameters that have no effect when no styles are learnt."""
        if self.styles == "none":
            yield from ("topics", "with_features")

    def sized(self, samples: int, writers: int) -> Self:
        """Return the method with an `auto` solver decided for a training set of this size."""
        if self.solver != "auto":
            return self
        small = samples <= MAX_PAIRWISE_SAMPLES and writers <= MAX_PAIRWISE_WRITERS
        return self.model_copy(update={"solver": "pairwise" if small else "least_squares"})

    def image_stages(self) -> Sequence[Stage]:
        """Return a stage that counts each of the chosen handcrafted features."""
        return feature_stages(self.features)

    def fold_stage(self) -> Stage | None:
        """Return the stage that learns a fold's writing styles, unless `styles` is `none`."""
        if self.styles == "none":
            return None
        arguments = {"kind": self.styles, "topics": self.topics, "features": self.features}
        return Stage(learn_styles, arguments)

    def training_warps(self) -> Sequence[Warp]:
        """Return the warps to train under: none, and also `warp` if it is set."""
        return (NO_WARP, self.warp) if self.warp.alpha else (NO_WARP,)

    def fit(self, fitting: Fitting) -> Arrays:
        """Fit the SVM to the training samples' standardised style vectors and features."""
        shared = dict(fitting.shared)
        inputs = self._inputs(fitting.train.batch, shared.pop("train", None))
        gamma = 0.5 / inputs.shape[1] if self.gamma == "scale" else self.gamma
        mean, deviation = inputs.mean(axis=0), inputs.std(axis=0)
        deviation[deviation < 1e-9] = 1.0
        points, writers = (inputs - mean) / deviation, fitting.train.writers
        solver = self.sized(len(fitting.train.batch.store), int(writers.max()) + 1).solver
        fit = fit_pairwise if solver == "pairwise" else fit_least_squares
        svm = fit(points, writers, self.C, gamma)
        return {**shared, **svm, "mean": mean, "deviation": deviation, "gamma": np.array([gamma])}

    def score(self, model: Arrays, batch: Batch) -> Matrix:
        """Return the SVM's score for each sample and writer."""
        score = score_least_squares if "weights" in model else score_pairwise
        return score(model, self.embed(model, batch), float(model["gamma"][0]))

    def embed(self, model: Arrays, batch: Batch) -> Matrix:
        """Return each sample's standardised style vector and features, which the SVM takes."""
        styles = None
        if self.styles != "none":
            styles = style_vectors(batch, model["styles"], self.styles, self.features)
        points = (self._inputs(batch, styles) - model["mean"]) / model["deviation"]
        return np.asarray(points, np.float32)

    def _inputs(self, batch: Batch, styles: Matrix | None) -> Matrix:
        blocks = [] if styles is None else [styles]
        if self.with_features or styles is None:
            blocks.append(root_frequencies(batch.described, self.features))
        return np.hstack(blocks, dtype=np.float64)
