"""How much of the ink that is kept on pages lies within their ALTO line outlines, and the time.

    python -m benchmarks.pages FOLDER

The folder holds `DOCUMENT-N.jpg` with `DOCUMENT-N.xml`. Documents fall alternately into two halves.
"""

import sys
import time
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import cv2
import numpy as np

from writerid_bench.imaging import cleaning
from writerid_bench.imaging.ink import rotated
from writerid_bench.imaging.normalisation import levelled
from writerid_bench.imaging.segmentation import INK_LEVEL, handwriting_only, pieces_of

COLUMNS = "precision of all ink", "precision", "recall", "in pieces", "area", "s per 6 megapixels"


def measured(file):
    image = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
    lines = np.zeros_like(image)
    for polygon in ElementTree.parse(file.with_suffix(".xml")).iterfind(
        ".//{*}TextLine//{*}Polygon"
    ):
        points = np.array(polygon.get("POINTS").replace(",", " ").split(), float)
        cv2.fillPoly(lines, [points.reshape(-1, 2).astype(np.int32)], 255)
    # The outlines must turn as the page does.
    with mock.patch.object(cleaning, "rotated", wraps=rotated) as turned:
        page = levelled(image)
    for call in turned.call_args_list:
        lines = rotated(lines, *call.args[1:])
    lines = cv2.resize(lines, page.shape[::-1]) > 127

    start = time.process_time()
    pieces = pieces_of(found := handwriting_only(page))
    seconds = (time.process_time() - start) * 6e6 / page.size
    ink, kept, covered = page <= INK_LEVEL, found <= INK_LEVEL, np.zeros_like(lines)
    for piece in pieces:
        covered[piece] = True
    found = lines[ink], lines[kept], kept[ink & lines], covered[kept], covered
    return [*(each.mean() for each in found), seconds]


def main(folder):
    cv2.setNumThreads(1)
    files = sorted(Path(folder).glob("*.jpg"))
    documents = sorted({file.stem.rpartition("-")[0] for file in files})
    for half in (0, 1):
        own = [file for file in files if file.stem.rpartition("-")[0] in documents[half::2]]
        rows = np.array([measured(file) for file in own])
        means = ", ".join(map("{} {:.3f}".format, COLUMNS, rows.mean(axis=0)))
        print(f"half {half + 1}, {len(own)} pages: {means}, least recall {rows[:, 2].min():.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
