"""The `pen_and_paper` control, which shows how far the shades of ink and paper identify writers."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

import cv2
import numpy as np

from writerid_bench.arrays import Arrays, Image, Matrix
from writerid_bench.classifiers.discriminant import fit_discriminant, score_discriminant
from writerid_bench.methods.base import Batch, Fitting, Method, Stage

SHRINKAGE = 0.1


class PenAndPaper(Method):
    """The control: a linear discriminant on the grey-level histogram, which holds no shape."""

    name: ClassVar[str] = "pen_and_paper"

    def image_stages(self) -> Sequence[Stage]:
        """Return the stage that computes each image's grey-level histogram."""
        return [Stage(grey_levels, {})]

    def fit(self, fitting: Fitting) -> Arrays:
        """Fit a linear discriminant to the training samples' grey-level histograms."""
        train = fitting.train
        return fit_discriminant(train.batch.described["grey"], train.writers, SHRINKAGE)

    def score(self, model: Arrays, batch: Batch) -> Matrix:
        """Return each writer's log likelihood for each sample's grey-level histogram."""
        return score_discriminant(model, batch.described["grey"])

    def embed(self, model: Arrays, batch: Batch) -> Matrix:
        """Return each sample's grey-level histogram, less the mean of the training samples."""
        return np.asarray(batch.described["grey"] - model["mean"])


def grey_levels(images: Iterable[Image]) -> Arrays:
    """Return `grey`, a row per image with the square root of each grey level's frequency."""
    frequencies = [
        cv2.calcHist([image], [0], None, [256], [0, 256]) / image.size for image in images
    ]
    return {"grey": np.sqrt(frequencies, dtype=np.float32).reshape(-1, 256)}
