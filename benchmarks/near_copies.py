"""How many near-copies are found in a sweep's data, and how many of its images pass for copies.

    python -m benchmarks.near_copies SWEEP

It adds up to 100 copies of each kind, made from evenly spaced images, and searches the whole.
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from writerid_bench.arrays import evenly_spaced_rows
from writerid_bench.config.loading import find_sweep, load_sweep
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.near_copies import near_copy_groups
from writerid_bench.imaging.landmarks import landmarks_of


def compressed(image, quality):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 0)


def resized(image, scale):
    size = [max(1, round(side * scale)) for side in image.shape[::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def cropped(image, share):
    down, across = (round(side * share) for side in image.shape)
    return image[down : image.shape[0] - down, across : image.shape[1] - across]


KINDS = {
    "JPEG 50": lambda image: compressed(image, 50),
    "1 px narrower": lambda image: image[:, : max(1, image.shape[1] - 1)],
    "half size": lambda image: resized(image, 0.5),
    "1.5x": lambda image: resized(image, 1.5),
    "3% off each side": lambda image: cropped(image, 0.03),
}


def measure(originals):
    rows = evenly_spaced_rows(len(originals), 100 * len(KINDS))
    kinds = np.resize(list(KINDS), len(rows))
    images = originals + [KINDS[k](originals[row]) for k, row in zip(kinds, rows, strict=True)]

    def examine(pairs):
        return [pair.are_copies(*(images[row] for row in pair.rows)) for pair in pairs]

    start = time.process_time()
    names = list(map(str, range(len(images))))
    groups = near_copy_groups(names, list(map(landmarks_of, images)), examine)
    print(f"{len(originals):,} images, {time.process_time() - start:.1f} s of CPU")
    print(f"taken for copies: {len(originals) - len(np.unique(groups[: len(originals)]))}")
    found = groups[rows] == groups[len(originals) :]
    for kind in KINDS:
        print(f"{kind}: {found[kinds == kind].mean():.0%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        reader = load_sweep(find_sweep(sys.argv[1])).dataset
        measure(list(load_dataset(reader, Path(cache)).images))
