"""Removing what the paper and the capture add to handwriting, at whatever scale it has.

The steps work on darkness: bytes that are 0 for the paper, and larger for darker ink.
"""

from typing import Any

import cv2
import numpy as np

from writerid_bench.arrays import Image
from writerid_bench.imaging.borders import blank_borders, without_border
from writerid_bench.imaging.ink import RULE_SPAN, rotated

WIDEST_STROKE = 31
"""Anything darker than its surroundings and wider than this is background, or more on a page."""
CORE_DARKNESS = 200
"""The darkness that the middle of a stroke is given."""
SHORTEST_RULE = 250
FAINTEST_RULE = 25
NARROWEST_RULED = 100
CELL_MARGIN = 16
"""A line this near to the top or the bottom of a word is its cell's, and says nothing of skew."""
NARROWEST_SKEWED = 500
SKEWS = np.arange(-8, 8.1, 0.25)
SLIGHTEST_SKEW = 1
GRAIN_COVER, GRAIN_DARKNESS, SMALLEST_GRAINED = 0.25, 64, 400**2
"""Marks this faint, over this fraction of an image of this area or more, are the paper's grain."""


def cleaned(image: Image) -> Image:
    """Return the handwriting as level, dark ink of one contrast on pure white paper."""
    darkness = _darkness(255 - image if is_negative(image) else image)
    if not (skew := _slope_of_rules(darkness)):
        darkness = _without_rules(darkness, len(darkness))
        angle = skew_of(darkness)
        skew = angle if abs(angle) >= SLIGHTEST_SKEW else 0
    if skew:
        # A sloping line of writing is less high than its image.
        height = len(image) - int(image.shape[1] * abs(np.sin(np.radians(skew))))
        darkness = _without_rules(rotated(darkness, -skew, 0), max(height - 6, 2 * WIDEST_STROKE))
    return 255 - _at_full_contrast(darkness)


def is_negative(image: Image) -> bool:
    """Return whether an image shows light strokes on a dark ground."""
    small = image[:: (step := 1 + max(image.shape) // 800), ::step]
    if min(small.shape) < 12 or np.median(small := without_border(small)) >= 128:
        return False
    # A dark desk is flat, so only strokes stand out from the median around them.
    detail = small.astype(np.float32) - cv2.medianBlur(small, 15)
    return bool(np.mean(detail**3) > 0)


def skew_of(darkness: Image) -> float:
    """Return the angle of the lines of writing in degrees anticlockwise, or 0 for a single word."""
    if darkness.shape[1] < NARROWEST_SKEWED:
        return 0
    step = 1 + int((darkness.size / 40_000) ** 0.5) // 2
    y, x = np.nonzero(darkness[::step, ::step] > _ink_threshold(darkness))
    if not len(x) or np.ptp(x) * step < NARROWEST_SKEWED:
        return 0
    y, x = (each[:: 1 + len(x) // 5000] for each in (y, x))
    # The ink's rows are most concentrated along the lines. The dither keeps 0 from being favoured.
    rows = y + x * 0.618 % 1 + np.tan(np.radians(SKEWS))[:, None] * x
    peaks = [np.square(np.bincount(each)).sum() for each in (rows - rows.min()).astype(np.int32)]
    return float(SKEWS[np.argmax(peaks)])


def _darkness(image: Image) -> Image:
    """Divide by the paper's local brightness, and blank the borders."""
    side = max(WIDEST_STROKE, min(image.shape) // 60) | 1
    paper: Any = cv2.morphologyEx(cv2.blur(image, (3, 3)), cv2.MORPH_CLOSE, _box(side, side))
    darkness = 255 - np.asarray(cv2.divide(image, paper, scale=255), np.uint8)
    blank_borders(darkness, image, paper)
    return darkness


def _slope_of_rules(darkness: Image) -> float:
    """Return the angle of a rule that runs across too few words for `skew_of`, or else 0."""
    height, width = darkness.shape
    if not SHORTEST_RULE < width < NARROWEST_SKEWED or height < 3 * CELL_MARGIN:
        return 0
    columns = np.linspace(0.03 * width, 0.97 * width, 48).astype(np.int64)
    dark = cv2.dilate(darkness[:, columns], _box(1, 3))
    if dark.max(axis=0).min() <= FAINTEST_RULE:
        return 0
    rises = np.rint(np.tan(np.radians(SKEWS))[:, None] * (columns - width / 2)).astype(np.int64)
    rows = np.arange(CELL_MARGIN, height - CELL_MARGIN)[:, None, None] - rises
    along = (
        np.pad(dark, [(0, width), (0, 0)])[rows, np.arange(len(columns))].min(axis=2).max(axis=0)
    )
    slope = float(np.median(SKEWS[along >= 0.8 * along.max()]))
    return slope if along.max() > FAINTEST_RULE and abs(slope) >= SLIGHTEST_SKEW / 2 else 0


def _without_rules(darkness: Image, line_height: int) -> Image:
    """Erase straight lines that are far longer than a stroke, but not the strokes across them."""
    height, width = darkness.shape
    if width < NARROWEST_RULED:
        return darkness
    darkness, ruled = _without_lines(darkness, min(width, max(SHORTEST_RULE, width // 8)))
    # In one line of writing, only the company of rules tells squared paper from a tall letter.
    if height > 2 * SHORTEST_RULE or ruled:
        length = max(SHORTEST_RULE, height // 8)
        length = length if height > 2 * SHORTEST_RULE else min(length, line_height)
        darkness = cv2.transpose(_without_lines(cv2.transpose(darkness), length)[0])
    return np.asarray(darkness)


def _without_lines(darkness: Any, length: int) -> tuple[Any, bool]:
    """Erase horizontal lines of at least this length, and say whether there were any."""
    thick = cv2.dilate(darkness, _box(1, 3))
    # Outside the image is paper, or a short stroke from the edge would pass for a long one.
    along = _box(int(0.9 * length) | 1, 1)
    lines = cv2.morphologyEx(thick, cv2.MORPH_OPEN, along, borderValue=0)
    if not (on_line := lines > FAINTEST_RULE).any():
        return darkness, False
    paper = np.where(on_line, 0, darkness).astype(np.uint8)
    crossing = np.minimum(cv2.morphologyEx(paper, cv2.MORPH_CLOSE, _box(1, 11)), darkness)
    darker = cv2.subtract(darkness, cv2.add(lines, 15))
    spans = on_line[CELL_MARGIN:-CELL_MARGIN].mean(axis=1)
    if length >= SHORTEST_RULE and (spans > RULE_SPAN).any():
        # Ink lies over a printed rule and multiplies its shade, so dividing by that restores it.
        shade = 255 - cv2.morphologyEx(darkness, cv2.MORPH_OPEN, along, borderValue=0)
        darker = np.where(darker > 10, 255 - cv2.divide(255 - darkness, shade, scale=255), 0)
    return np.where(on_line, np.maximum(crossing, darker), darkness), True


def _at_full_contrast(darkness: Image) -> Image:
    """Stretch the levels, so that the paper's grain is 0 and a stroke's core is CORE_DARKNESS."""
    threshold = _ink_threshold(darkness)
    counts = cv2.calcHist([darkness], [0], None, [256], [0, 256]).ravel()
    paper, ink = counts[: threshold + 1].cumsum(), counts[threshold + 1 :].cumsum()
    if not len(ink) or not ink[-1]:
        return np.zeros_like(darkness)
    core = threshold + 1 + np.searchsorted(ink, 0.8 * ink[-1])
    # On an empty sheet, Otsu's threshold splits the grain in two.
    is_grain = core < GRAIN_DARKNESS and ink[-1] > GRAIN_COVER * darkness.size
    if is_grain and darkness.size >= SMALLEST_GRAINED:
        return np.zeros_like(darkness)
    grain = min(max(2 * np.searchsorted(paper, paper[-1] / 2), 0.08 * core), 0.7 * threshold)
    levels = (np.arange(256) - grain) * CORE_DARKNESS / (core - grain)
    return np.asarray(cv2.LUT(darkness, levels.clip(0, 255).round().astype(np.uint8)), np.uint8)


def _ink_threshold(darkness: Image) -> int:
    return int(cv2.threshold(darkness, 0, 1, cv2.THRESH_OTSU)[0])


def _box(width: int, height: int) -> Image:
    return np.ones((height, width), np.uint8)
