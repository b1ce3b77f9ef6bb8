"""The base class of the methods that identify a writer through any scanner or camera."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

from pydantic import Field

from writerid_bench.classifiers.templates import COPIES_PER_WRITER
from writerid_bench.methods.base import Method, Stage

MAX_COPIES = 16


class CaptureBlind(Method):
    """A method that normalises its images, and also trains on re-captured copies of them."""

    unstored_parameters: ClassVar[Mapping[str, Any]] = {"normalise": False}
    """The values that describe a model or a result of version 0.1.0, which had no such settings."""

    normalise: bool = True
    """Remove the paper, light, skew and scale from each image. False keeps the raw grey levels."""
    copies: int | None = Field(None, ge=0, le=64)
    """How many randomly re-captured pieces of each sample are trained on beside it. Default: from
    1 to 16, so that a writer has about 60. Without `normalise` there are none."""

    def unused_parameters(self) -> Iterator[str]:
        if not self.normalise:
            yield "copies"

    def sized(self, samples: int, writers: int) -> Self:
        if self.copies is not None or not self.normalise:
            return self
        copies = min(max(1, round(COPIES_PER_WRITER * writers / samples)), MAX_COPIES)
        return self.model_copy(update={"copies": copies})

    @property
    def copies_per_sample(self) -> int:
        """The number of copies in use. It is 1 if `sized` has not decided it."""
        return self.normalise * (1 if self.copies is None else self.copies)

    def with_copies(self, stages: Iterable[Stage]) -> list[Stage]:
        """Return these image stages normalised if that is on, and the same again for the copies."""
        stages = [replace(stage, normalise=self.normalise) for stage in stages]
        copies = self.copies_per_sample
        return stages + [replace(stage, copies=copies) for stage in stages if copies]


def normalises(method: Method) -> bool:
    """Return whether a method, or any of its image stages, normalises its images."""
    if isinstance(method, CaptureBlind) and method.normalise:
        return True
    return any(stage.normalise for stage in method.image_stages())
