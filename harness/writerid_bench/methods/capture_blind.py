"""The base class of the methods that identify a writer through any scanner or camera."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field

from writerid_bench.classifiers.templates import COPIES_PER_WRITER
from writerid_bench.data.image_store import ImageStore
from writerid_bench.imaging.normalisation import Normalising, are_lines
from writerid_bench.methods.base import Method, Stage

MAX_COPIES = 16
SHARE_STEP = 1 / 8
"""A default share is a multiple of this, so that protocols of like sizes share their stages."""


def _whole_or_share(copies: float) -> float:
    if copies > 1 and copies % 1:
        raise ValueError("give a whole number, or a share below 1")
    return copies if copies % 1 else int(copies)


Copies = Annotated[float, Field(ge=0, le=64), AfterValidator(_whole_or_share)]


class CaptureBlind(Method):
    """A method that normalises its images, and also trains on re-captured copies of them."""

    unstored_parameters: ClassVar[Mapping[str, Any]] = {"normalise": False}
    """The values that describe a model or a result of version 0.1.0, which had no such settings."""

    normalise: Normalising = True
    """Remove the paper, light, skew and scale from each image. False keeps the raw grey levels.
    Where the samples are lines or pages, true becomes `by_writing`: a single word is then scaled by
    its own size, as they are, and not by its resolution tag."""
    copies: Copies | None = None
    """How many randomly re-captured pieces of each sample are trained on beside it. Below 1, that
    share of the samples get one. Default: up to 16, so that a writer has about 60. Without
    `normalise` there are none."""

    def unused_parameters(self) -> Iterator[str]:
        if not self.normalise:
            yield "copies"

    def sized(self, samples: int, writers: int) -> Self:
        if self.copies is not None or not self.normalise:
            return self
        wanted = COPIES_PER_WRITER * writers / samples
        copies = round(wanted) if wanted > 1 else math.ceil(wanted / SHARE_STEP) * SHARE_STEP
        return self.model_copy(update={"copies": _whole_or_share(min(copies, MAX_COPIES))})

    @property
    def mean_copies(self) -> float:
        """The value of `copies` in use. It is 1 if `sized` has not decided it."""
        return bool(self.normalise) * (1 if self.copies is None else self.copies)

    @property
    def copies_per_sample(self) -> int:
        """The number of copies of a sample that has any."""
        return math.ceil(self.mean_copies)

    def with_copies(self, stages: Iterable[Stage], *, of_some: bool = False) -> list[Stage]:
        """Return these image stages normalised if that is on, and the same again for the copies.

        Every sample gets a copy even if `copies` is below 1, unless `of_some` allows a share.
        """
        stages = [replace(stage, normalise=self.normalise) for stage in stages]
        copies = self.mean_copies if of_some else self.copies_per_sample
        return stages + [replace(stage, copies=copies) for stage in stages if copies]


def scaled_for(method: Method, images: ImageStore) -> Method:
    """Return a normalising method with `by_writing` on, if these images are lines or pages."""
    if isinstance(method, CaptureBlind) and method.normalise and are_lines(images.shapes):
        return method.model_copy(update={"normalise": "by_writing"})
    return method


def normalises(method: Method) -> bool:
    """Return whether a method, or any of its image stages, normalises its images."""
    if isinstance(method, CaptureBlind) and method.normalise:
        return True
    return any(stage.normalise for stage in method.image_stages())
