"""Normalising any scan or photograph of handwriting, for sweeps and exported models alike."""

import math
import zlib
from collections.abc import Iterator
from typing import Literal

import cv2
import numpy as np

from writerid_bench.arrays import Image, Indices, Mask, Matrix
from writerid_bench.imaging.captures import NO_DPI, USUAL_DPI, random_capture
from writerid_bench.imaging.cleaning import CORE_DARKNESS, cleaned
from writerid_bench.imaging.ink import scaled
from writerid_bench.imaging.segmentation import (
    INK_LEVEL,
    PIECE_HEIGHT,
    SHORTEST_PAGE,
    handwriting_only,
    pieces_of,
    words_of,
)

BELIEVED_DPI = (98, 2400)
"""Lower tags are the defaults of cameras and screens, such as 72 and 96, and say nothing."""

USUAL_SIZE = 28.0
"""The `writing_size` of an average hand at 300 dpi."""
FEW_STROKES, MANY_STROKES = 25, 40
"""Between these amounts of writing, its own size takes over from the tag as the guide to scale."""
IMPLAUSIBLE = 0.7
"""A word is rescaled by its own size only if the logarithm of that is further off than this."""
FEWEST_STROKES = 8
"""Less writing than this keeps its scale, however implausible its size is."""
FALSE_TAG = 1.5
"""A tag is ignored if the writing would have to be rescaled by more than this factor after it."""
MAX_FACTOR = 4
MAX_PIXELS = 40_000_000
"""No image is enlarged beyond this, which bounds the memory that one takes."""
NEGLIGIBLE = 0.02
"""A change of scale by less than this fraction is not made."""
PIECE_MARGIN = 8
FEWEST_INKED = 40
"""Fewer pixels of ink than this are a dot, which says nothing of a hand."""
LINE_ASPECT, PAGE_AREA = 5, 400_000
"""A line is at least this many times as wide as it is tall, and a page has so many pixels."""
WORD_COPIES = 0.4
"""The share of a line's copies that are single words."""

Normalising = bool | Literal["by_writing"]
"""Whether images are normalised. `by_writing` also scales a single word by its own size."""


def normalise(image: Image, dpi: Matrix = NO_DPI, *, by_writing: bool = False) -> Image:
    """Return only the handwriting, as dark ink on white paper, level and at a standard size.

    `dpi` is the file's horizontal and vertical resolution, or NaN. `by_writing` is as for
    `scale_of`.
    """
    page = levelled(image, dpi, by_writing=by_writing)
    found = handwriting_only(page)
    # Stamps and print may have misled the first estimate of the size.
    return page if found is page else _rescaled(found, by_writing)


def has_handwriting(image: Image) -> bool:
    """Return whether a normalised image holds more than a dot, or a page more than specks."""
    if min(image.shape) >= SHORTEST_PAGE:
        return writing_size(image)[1] > FEWEST_STROKES
    return bool(np.count_nonzero(image <= INK_LEVEL) >= FEWEST_INKED)


def are_lines(shapes: Indices) -> bool:
    """Return whether most images of these (height, width) shapes are lines or pages, not words."""
    heights, widths = shapes.T
    return bool(np.mean((widths >= LINE_ASPECT * heights) | (widths * heights >= PAGE_AREA)) > 0.5)


def padded_pieces(image: Image) -> list[Image]:
    """Return the pieces of writing in a normalised image, each within a white margin."""
    if len(windows := pieces_of(image)) == 1:
        return [image]
    return [np.pad(image[each], PIECE_MARGIN, constant_values=255) for each in windows]


def training_copies(image: Image, count: int, *, by_writing: bool = False) -> Iterator[Image]:
    """Yield pieces of a normalised image, each as another random capture would show it.

    With `by_writing`, some copies of a line are instead its words, each scaled as it would be on
    its own. The image's pixels seed the choice, so every call gives the same copies.
    """
    rng = np.random.default_rng([count, zlib.crc32(np.ascontiguousarray(image).data)])
    pieces = padded_pieces(image)
    if by_writing and len(image) <= PIECE_HEIGHT:
        words = [word for piece in pieces for word in words_of(piece)]
        shuffled = rng.permutation(len(words))
        # Rounding at random keeps the share even where each line has one copy.
        for number in np.resize(shuffled, int(WORD_COPIES * count + rng.random())):
            yield _rescaled(np.pad(words[number], PIECE_MARGIN, constant_values=255), by_writing)
            count -= 1
    widths = np.array([piece.shape[1] for piece in pieces])
    order = rng.choice(len(pieces), len(pieces), replace=False, p=widths**2 / np.sum(widths**2))
    for number in np.resize(order, count):
        yield cleaned(random_capture(rng).apply(pieces[number]))


def levelled(image: Image, dpi: Matrix = NO_DPI, *, by_writing: bool = False) -> Image:
    """Return an image cleaned and at the standard size, with any stamps and print still on it.

    A line or page is scaled by the size of its writing. A word holds too little to tell, so it
    goes by its resolution tag, if that is believable and `by_writing` is off.
    """
    across, down = _tagged_scale(dpi)
    tagged, shrunk = math.sqrt(across * down), None
    if tagged < 1:
        # Cleaning is cheaper, and suits its limits better, at the smaller of the two sizes.
        size, strokes = writing_size(shrunk := cleaned(scaled(image, across, down)))
        if strokes > FEWEST_STROKES and size > USUAL_SIZE / FALSE_TAG:
            return _rescaled(shrunk, by_writing)
    page = cleaned(image)
    if tagged != 1 and not 1 / FALSE_TAG < scale_of(page, tagged) < FALSE_TAG:
        # Resizing there and back would lose the strokes' detail, or take many times the memory.
        square = _resized(page, max(1, across / down), max(1, down / across))
        return _rescaled(square, by_writing)
    return _rescaled(_resized(page, across, down) if shrunk is None else shrunk, by_writing)


def _rescaled(image: Image, by_writing: bool) -> Image:
    factor = scale_of(image, by_writing=by_writing)
    return image if abs(factor - 1) < NEGLIGIBLE else _resized(image, factor, factor)


def _resized(image: Image, across: float, down: float) -> Image:
    limit = min(1, math.sqrt(max(1, MAX_PIXELS / image.size) / (across * down)))
    return scaled(image, limit * across, limit * down)


def scale_of(image: Image, after: float = 1, *, by_writing: bool = False) -> float:
    """Return the factor that brings a cleaned image's writing to the standard size.

    `after` is a factor by which the image will have been resized first. The size of a word or two
    is uncertain, so they keep their scale unless it is implausible or `by_writing` is on.
    """
    size, strokes = writing_size(image)
    if not strokes:
        return 1
    error = math.log(USUAL_SIZE / (after * size))
    trust = float(np.interp(strokes, [FEW_STROKES, MANY_STROKES], [0, 1]))
    if by_writing or (abs(error) > IMPLAUSIBLE and strokes > FEWEST_STROKES):
        trust = 1
    return float(np.clip(math.exp(trust * error), 1 / MAX_FACTOR, MAX_FACTOR))


def writing_size(image: Image) -> tuple[float, float]:
    """Return the size of a cleaned image's writing in pixels, and roughly how many strokes it has.

    The size is a mean of the distance between neighbouring strokes, which varies least with the
    text, and the height of connected ink, which varies least with the pen and the resolution.
    """
    ink = image < 255 - CORE_DARKNESS // 2
    gaps = [_stroke_spacings(ink), _stroke_spacings(np.ascontiguousarray(ink.T))]
    if min(map(len, gaps)) < 3:
        return USUAL_SIZE, 0
    # The long gaps lie between words and lines.
    spacing = np.concatenate([each[each < np.median(each) + 0.9] for each in gaps]).mean()
    *_, heights, areas = cv2.connectedComponentsWithStats(ink.view(np.uint8))[2][1:].T
    height = np.quantile(np.log(heights), [0.3, 0.5, 0.7], method="inverted_cdf", weights=areas)
    size = math.exp(0.6 * spacing + 0.4 * height.mean())
    return size, sum(map(len, gaps)) / size


def _stroke_spacings(ink: Mask) -> Matrix:
    """Return the logarithms of the distances between the middles of each row's runs of ink."""
    edges = np.flatnonzero(np.diff(ink, prepend=False, append=False))
    rows, middles = edges[::2] // (ink.shape[1] + 1), (edges[::2] + edges[1::2]) / 2
    return np.asarray(np.log(np.diff(middles)[np.diff(rows) == 0]))


def _tagged_scale(dpi: Matrix) -> tuple[float, float]:
    """Return the factors that bring each axis to 300 dpi, or else only make the pixels square."""
    across, down = dpi.tolist()
    if not (across > 0 and down > 0 and 1 / MAX_FACTOR <= across / down <= MAX_FACTOR):
        return 1, 1
    believed = BELIEVED_DPI[0] <= max(across, down) <= BELIEVED_DPI[1]
    target = USUAL_DPI if believed else max(across, down)
    return (
        (1, 1)
        if abs(target**2 / across / down - 1) < NEGLIGIBLE
        else (target / across, target / down)
    )
