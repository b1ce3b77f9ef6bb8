"""Finding what surrounds a sheet of paper: a scanner's dark border, or a desk."""

import math
from typing import Any

import cv2
import numpy as np

from writerid_bench.arrays import Image, Mask

DESK_BRIGHTNESS = 0.35
"""Background that is darker than this fraction of the paper is a border or a desk."""
PALE_DESK = 0.65
"""So is background up to this fraction, if it lies along three sides of the image."""
SMALLEST_SHADOW, SMALLEST_SHEET = 64**2, 32**2
"""These are areas, in pixels."""
SHORTEST_BORDER = 32
SQUARE = np.ones((3, 3), np.uint8)


def without_border(image: Image) -> Image:
    """Give a border that surrounds the sheet, whether darker or lighter, the sheet's own shade."""
    _, sheet = cv2.threshold(image, 0, 1, cv2.THRESH_OTSU)
    frame = np.concatenate([*sheet[[0, -1]], *sheet.T[[0, -1]]]).mean()
    sheet = 1 - sheet if frame > 0.5 else sheet
    *_, width, height = cv2.boundingRect(sheet)
    area = cv2.countNonZero(sheet)
    if 0.3 < frame < 0.7 or area < max(SMALLEST_SHEET, 0.25 * width * height):
        return image
    # Unlike bold strokes, a sheet fills most of its convex hull, and that is a rectangle.
    outlines, _ = cv2.findContours(sheet, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(np.concatenate(outlines))
    spanned = cv2.contourArea(hull)
    if area < 0.6 * spanned or spanned < 0.95 * math.prod(cv2.minAreaRect(hull)[1]):
        return image
    inside = cv2.erode(cv2.fillConvexPoly(np.zeros_like(sheet), hull, 1), SQUARE)
    return np.where(inside, image, np.uint8(np.median(image[sheet > 0])))


def blank_borders(darkness: Image, image: Image, paper: Image) -> None:
    """Set the darkness of borders and desks to 0, given the image and its background."""
    brightest = int(paper.max())
    if paper.min() <= PALE_DESK * brightest:
        darkness[cv2.dilate(_desk(image, paper).view(np.uint8), SQUARE, iterations=3) > 0] = 0
    if min(image.shape) < SHORTEST_BORDER:
        return
    # A narrow border is missing from the background, as strokes are, but no stroke fills a side.
    level = DESK_BRIGHTNESS * brightest
    for rows, blanked in ((image, darkness), (image.T, darkness.T)):
        for way in (1, -1):
            if rows[::way][:3].max() <= level:
                brightness = rows[::way].max(axis=1)
                end = np.argmin(brightness <= level)
                # A shadow brightens slowly.
                if brightness[: end + 4].max() > 1.4 * level:
                    blanked[::way][: end + 1] = 0


def _desk(image: Image, paper: Image) -> Mask:
    """Return a mask of the borders and the desk, given the background's brightness.

    Paper may be as dark as they are. But a shadow has no sharp edge, and dark paper bears the ink.
    """
    step = 1 + min(image.shape) // 400
    small = np.ascontiguousarray(paper[::step, ::step])
    contrast = cv2.subtract(small, cv2.blur(image, (3, 3))[::step, ::step])
    strokes = contrast > contrast.max() // 2
    sharp = small < 0.75 * cv2.dilate(small, SQUARE, iterations=4)
    desk = np.zeros(image.shape, np.bool_)
    for brightness in (DESK_BRIGHTNESS, PALE_DESK):
        level = brightness * int(paper.max())
        dark = (small <= level).view(np.uint8)
        regions: Any = cv2.connectedComponents(dark)[1]
        count = regions.max() + 1
        rim = dark > cv2.erode(dark, SQUARE)
        area, edge, sharp_edge, inked = (
            np.bincount(regions[each], minlength=count)
            for each in (dark > 0, rim, rim & sharp, strokes)
        )
        chosen = inked <= inked.sum() / 2
        if brightness == PALE_DESK:
            sides = sum(
                np.isin(range(count), side) for side in (*regions[[0, -1]], *regions.T[[0, -1]])
            )
            chosen &= (sharp_edge > 0.8 * edge) & (sides >= 3)
        else:
            chosen = (chosen & (sharp_edge > 0.5 * edge)) | (area * step**2 < SMALLEST_SHADOW)
        chosen[0] = False
        if chosen.any():
            near = cv2.dilate(chosen[regions].view(np.uint8), SQUARE)
            near = cv2.resize(near, None, fx=step, fy=step, interpolation=cv2.INTER_NEAREST)
            desk |= near[: len(image), : image.shape[1]].view(np.bool_) & (paper <= level)
    return desk
