"""Variants of a dataset's samples: under other captures, and with less or more writing.

They stand for the images that a model will be asked about, which seldom look like its dataset's.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count, product
from typing import Literal, NamedTuple

import numpy as np

from writerid_bench.arrays import Image, Indices
from writerid_bench.data.formats.errors import UnusableImage
from writerid_bench.data.formats.resolution import Scan
from writerid_bench.data.image_store import ImageStore
from writerid_bench.imaging.captures import random_capture
from writerid_bench.imaging.ink import binarised
from writerid_bench.imaging.segmentation import pieces_of
from writerid_bench.inference.screening import screened_amount

Kind = Literal["as scanned", "other captures", "less writing", "more writing"]
"""How a query differs from the dataset's samples."""

RECIPES: list[tuple[Kind, bool]] = [
    ("other captures", True),
    ("more writing", False),
    ("less writing", False),
    ("more writing", True),
    ("less writing", True),
]
"""The kinds that are made in turn, each with whether it is also captured again."""
MAX_VARIANTS, MAX_PIXELS = 400, 600_000_000
MAX_JOINED = 100
PAGE_WIDTH, GAP = 2000, 24


class Variant(NamedTuple):
    """An image that was made from some samples of one page."""

    row: int
    """The first of those samples."""
    kind: Kind
    captured: bool
    scan: Scan
    amount: float
    """The amount of writing in it."""


def variants_of(images: ImageStore, pages: Sequence[Sequence[Indices]]) -> Iterator[Variant]:
    """Yield a bounded number of variants, given the rows of each page of each writer.

    A writer's pages get the same recipe in a round, so that there are like pairs to compare.
    """
    rng, made, pixels = np.random.default_rng(0), count(1), 0
    for turn, (number, own) in product(range(len(RECIPES)), enumerate(pages)):
        for rows in own:
            if next(made) > MAX_VARIANTS or pixels > MAX_PIXELS:
                return
            recipe = RECIPES[(turn + number) % len(RECIPES)]
            try:
                variant = _variant(images, rng.permutation(rows), *recipe, rng)
            except UnusableImage:
                continue
            pixels += variant.scan.image.size
            yield variant


def _variant(
    images: ImageStore, rows: Indices, kind: Kind, captured: bool, rng: np.random.Generator
) -> Variant:
    """Follow a recipe. A sample that cannot be joined or cut is captured again instead."""
    chosen = images.take(rows[: MAX_JOINED if kind == "more writing" else 1])
    image, dpi = (parts := list(chosen))[0], chosen.dpi[0]
    if len(parts) > 1:
        # Most are whole pages, and the rest fill the range between a sample and a page.
        image = joined(parts[: max(2, round(len(parts) * min(1, rng.uniform(0, 3))))])
    elif kind == "less writing" and (part := _excerpt(image, rng)) is not None:
        image = part
    else:
        kind, captured = "other captures", True
    if captured:
        capture = random_capture(rng)
        image, dpi = capture.apply(image), capture.dpi(dpi)
    scan = Scan(image, tuple(dpi.tolist()))
    return Variant(int(rows[0]), kind, captured, scan, screened_amount(scan))


def joined(images: Sequence[Image]) -> Image:
    """Lay out images of words or lines as one page, from the left and from the top."""
    corners, left, top, bottom = [], GAP, GAP, 0
    for height, width in (image.shape for image in images):
        if left > GAP and left + width > PAGE_WIDTH:
            left, top = GAP, bottom + GAP
        corners.append((top, left, top + height, left + width))
        left, bottom = left + width + GAP, max(bottom, top + height)
    paper = np.median([np.quantile(image[::2, ::2], 0.7) for image in images])
    page = np.full(np.max(corners, axis=0)[2:] + GAP, paper, np.uint8)
    for image, (top, left, bottom, right) in zip(images, corners, strict=True):
        page[top:bottom, left:right] = image
    return page


def _excerpt(image: Image, rng: np.random.Generator) -> Image | None:
    """Crop a run of up to half of an image's pieces of writing, or return None if it has one."""
    if len(pieces := pieces_of(binarised(image))) < 2:
        return None
    length = round(math.exp(rng.uniform(0, math.log(len(pieces) // 2))))
    run = pieces[rng.integers(len(pieces) - length + 1) :][:length]
    rows, columns = (
        slice(max(0, min(s.start for s in spans) - GAP // 4), max(s.stop for s in spans) + GAP // 4)
        for spans in zip(*run, strict=True)
    )
    return image[rows, columns]
