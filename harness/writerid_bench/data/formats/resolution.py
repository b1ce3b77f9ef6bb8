"""Reading an image's resolution tags as they are, although they are often false."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import PIL.Image
from PIL.ExifTags import Base as Tag

from writerid_bench.arrays import Image

Dpi = tuple[float, float]
"""Pixels per inch, across and down."""
NO_DPI: Dpi = (math.nan, math.nan)

UNITS_PER_INCH = {2: 1.0, 3: 2.54}
"""By the value of the tag ResolutionUnit, for inches and centimetres. Its value 1 is no unit."""
QUARTER_TURNS = (5, 6, 7, 8)
"""The values of the tag Orientation that exchange rows and columns."""


@dataclass(frozen=True, eq=False)
class Scan:
    """A decoded image, with the resolution that its file claims for it."""

    image: Image
    dpi: Dpi = NO_DPI


def tagged_dpi(image: PIL.Image.Image) -> Dpi:
    """Return the resolution that a newly opened image has once it is upright, or `NO_DPI`.

    A mere ratio, without a unit, is scaled so that its lower value is 1. A ratio of 1:1 is what
    programs write when they know nothing, and so counts as no tag.
    """
    found = []
    for pair, per_inch in _tags(image):
        with suppress(TypeError, ValueError, ZeroDivisionError):
            across, down = map(float, pair)
            if 0 < across < math.inf and 0 < down < math.inf and (per_inch or across != down):
                factor = per_inch or 1 / min(across, down)
                found.append((not per_inch, (across * factor, down * factor)))
    if not found:
        return NO_DPI
    _, (across, down) = min(found, key=lambda each: each[0])
    # libheif has turned a HEIC already, and reset its tag.
    orientation = image.info.get("original_orientation") or image.getexif().get(Tag.Orientation)
    return (down, across) if orientation in QUARTER_TURNS else (across, down)


def _tags(image: PIL.Image.Image) -> Iterator[tuple[Any, float | None]]:
    """Yield each pair of tags with its units per inch, the format's own before those of EXIF."""
    info, exif = image.info, image.getexif()
    # For a JPEG without a unit of its own, Pillow makes up 72 or repeats the horizontal value.
    if image.format not in ("JPEG", "MPO", "TIFF") or info.get("jfif_unit") in (1, 2):
        yield info.get("dpi"), 1.0
    pair = exif.get(Tag.XResolution), exif.get(Tag.YResolution)
    yield pair, UNITS_PER_INCH.get(exif.get(Tag.ResolutionUnit, 2))
    yield info.get("aspect") or info.get("jfif_density"), None
    # HEIC gives a pixel's width and height, and wider pixels are fewer to the inch.
    yield info.get("pixel_aspect_ratio", ())[::-1], None
