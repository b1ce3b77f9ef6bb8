"""The four handcrafted features in vectorised NumPy, and the warp in OpenCV."""

import cv2
import numpy as np

STEPS, LONGEST, REACH = 10, 60, 4
OFFSETS = [
    offset
    for reach in (2, 3, 4)
    for offset in (
        *((reach, up) for up in range(reach)),
        *((right, reach) for right in range(reach, -reach, -1)),
        *((-reach, up) for up in range(reach, 0, -1)),
    )
]
PAIRS = np.triu_indices(40, k=1)


def warped(image, alpha, sigma, rng):
    if not alpha:
        return image
    noise = 2 * rng.random((*image.shape, 2), np.float32) - 1
    shifts = alpha * cv2.GaussianBlur(noise, (0, 0), sigma)
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(image, shifts, None, flags, borderMode=cv2.BORDER_REPLICATE)


def traced(image):
    _, ink = cv2.threshold(image, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    contours, _ = cv2.findContours(ink, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    points = np.concatenate([np.empty((0, 1, 2), np.int32), *contours])[:, 0]
    return ink.view(bool), points, np.array([len(each) for each in contours], int)


def angles(ink, points):
    height, width = ink.shape
    padded = np.zeros((height + REACH, width + 2 * REACH), bool)
    padded[points[:, 1] + REACH, points[:, 0] + REACH] = True

    def moved(right, up):
        return padded[REACH - up : REACH - up + height, REACH + right : REACH + right + width]

    return np.array([np.count_nonzero(moved(0, 0) & moved(*offset)) for offset in OFFSETS])


def legs(points, lengths):
    """In turns, the directions ahead of and behind each point, for all contours at once."""
    length, first = np.repeat(lengths, lengths), np.repeat(lengths.cumsum() - lengths, lengths)
    place = np.arange(len(points)) - first
    ends = [points[first + (place + steps) % length] - points for steps in (STEPS, -STEPS)]
    kept = (length > 2 * STEPS) & ends[0].any(axis=1) & ends[1].any(axis=1)
    return [np.arctan2(-end[kept, 1], end[kept, 0]) / (2 * np.pi) for end in ends]


def binned(turns, bins):
    return np.floor(turns * bins + 1e-9).astype(int) % bins


def run_lengths(lines):
    edges = np.flatnonzero(np.diff(np.pad(lines, [(0, 0), (1, 1)]).ravel()))
    return np.bincount(np.minimum(edges[1::2] - edges[::2], LONGEST) - 1, minlength=LONGEST)


def four_features(image):
    ink, points, lengths = traced(image)
    ahead, behind = legs(points, lengths)
    hinge = np.bincount(binned(ahead, 40) * 40 + binned(behind, 40), minlength=1600).reshape(40, 40)
    return np.concatenate(
        [
            angles(ink, points),
            (hinge + hinge.T)[PAIRS],
            np.bincount(binned(ahead, 72) % 36, minlength=36),
            run_lengths(ink),
            run_lengths(ink.T),
        ]
    )
