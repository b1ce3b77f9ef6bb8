"""Removing what the paper and the capture add to handwriting, at whatever scale it has.

The steps work on darkness: bytes that are 0 for the paper, and larger for darker ink.
"""

from typing import Any

import cv2
import numpy as np

from writerid_bench.arrays import Image
from writerid_bench.imaging.ink import rotated

WIDEST_STROKE = 31
"""Anything darker than its surroundings and wider than this is background, or more on a page."""
DESK_BRIGHTNESS = 0.35
"""Background that is darker than this fraction of the paper is a border or a desk."""
CORE_DARKNESS = 200
"""The darkness that the middle of a stroke is given."""
SHORTEST_RULE = 250
NARROWEST_RULED = 100
NARROWEST_SKEWED = 500
SKEWS = np.arange(-8, 8.1, 0.25)
SLIGHTEST_SKEW = 1


def cleaned(image: Image) -> Image:
    """Return the handwriting as level, dark ink of one contrast on pure white paper."""
    darkness = _without_rules(_darkness(255 - image if is_negative(image) else image))
    if abs(skew := skew_of(darkness)) >= SLIGHTEST_SKEW:
        darkness = _without_rules(rotated(darkness, -skew, 0))
    return 255 - _at_full_contrast(darkness)


def is_negative(image: Image) -> bool:
    """Return whether an image shows light strokes on a dark ground."""
    small = image[:: (step := 1 + max(image.shape) // 800), ::step]
    if min(small.shape) < 12 or np.median(small) >= 128:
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
    if (desk := paper <= DESK_BRIGHTNESS * int(paper.max())).any():
        darkness[cv2.dilate(desk.view(np.uint8), _box(7, 7)) > 0] = 0
    return darkness


def _without_rules(darkness: Image) -> Image:
    """Erase straight lines that are far longer than a stroke, but not the strokes across them."""
    height, width = darkness.shape
    if width < NARROWEST_RULED:
        return darkness
    darkness, ruled = _without_lines(darkness, min(width, max(SHORTEST_RULE, width // 8)))
    # In one line of writing, only the company of rules tells squared paper from a tall letter.
    if height > 2 * SHORTEST_RULE or ruled:
        length = min(height, max(SHORTEST_RULE, height // 8))
        darkness = cv2.transpose(_without_lines(cv2.transpose(darkness), length)[0])
    return darkness


def _without_lines(darkness: Any, length: int) -> tuple[Any, bool]:
    """Erase horizontal lines of at least this length, and say whether there were any."""
    thick = cv2.dilate(darkness, _box(1, 3))
    lines = cv2.morphologyEx(thick, cv2.MORPH_OPEN, _box(length - 1 | 1, 1))
    if not (on_line := lines > 25).any():
        return darkness, False
    paper = np.where(on_line, 0, darkness).astype(np.uint8)
    crossing = np.minimum(cv2.morphologyEx(paper, cv2.MORPH_CLOSE, _box(1, 11)), darkness)
    darker = cv2.subtract(darkness, cv2.add(lines, 15))
    return np.where(on_line, np.maximum(crossing, darker), darkness), True


def _at_full_contrast(darkness: Image) -> Image:
    """Stretch the levels, so that the paper's grain is 0 and a stroke's core is CORE_DARKNESS."""
    threshold = _ink_threshold(darkness)
    counts = cv2.calcHist([darkness], [0], None, [256], [0, 256]).ravel()
    paper, ink = counts[: threshold + 1].cumsum(), counts[threshold + 1 :].cumsum()
    if not len(ink) or not ink[-1]:
        return np.zeros_like(darkness)
    core = threshold + 1 + np.searchsorted(ink, 0.8 * ink[-1])
    grain = min(max(2 * np.searchsorted(paper, paper[-1] / 2), 0.08 * core), 0.7 * threshold)
    levels = (np.arange(256) - grain) * CORE_DARKNESS / (core - grain)
    return np.asarray(cv2.LUT(darkness, levels.clip(0, 255).round().astype(np.uint8)), np.uint8)


def _ink_threshold(darkness: Image) -> int:
    return int(cv2.threshold(darkness, 0, 1, cv2.THRESH_OTSU)[0])


def _box(width: int, height: int) -> Image:
    return np.ones((height, width), np.uint8)
