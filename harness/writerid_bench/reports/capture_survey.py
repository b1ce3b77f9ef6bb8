"""Finding whether a dataset mixes scales or kinds of capture, for `data check`."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from writerid_bench.arrays import Image, evenly_spaced_rows
from writerid_bench.data.dataset import Dataset
from writerid_bench.data.filters import natural_sorted
from writerid_bench.imaging.borders import DESK_BRIGHTNESS
from writerid_bench.imaging.cleaning import cleaned, is_negative
from writerid_bench.imaging.ink import SMALLEST_SIDE
from writerid_bench.imaging.normalisation import writing_size
from writerid_bench.protocols.groups import by_writer, group

MAX_WRITERS, MAX_PAGES, MAX_OF_PAGE = 40, 4, 8
MAX_PIXELS, PAGE_PIXELS = 100_000_000, 400_000
"""No further writer, and no further image of a page, is looked at after so many pixels."""
MAX_EXAMPLES = 5

MID_TONES = 0.05
"""A bilevel image has fewer mid-grey pixels than this for each edge of ink, even as a JPEG."""
UNEVEN_LIGHT = 0.8
FEWEST_STROKES = 25
SIZE_RATIO, MIXED_WRITERS = 1.4, 0.2
"""Scales are mixed if the pages of more than this fraction of the writers differ by this ratio."""


@dataclass(frozen=True)
class Mixture:
    """One way in which a dataset's images differ in how they were captured."""

    kind: str
    description: str
    examples: list[str]
    """A few samples of the rarer sort."""


@dataclass(frozen=True)
class Survey:
    """The mixtures that a sample of a dataset's images shows."""

    examined: int
    mixed: list[Mixture]


def survey_captures(dataset: Dataset) -> Survey:
    """Compare the resolution tags of all the images, and the look of a bounded sample of them."""
    writers = list(_sampled(dataset))
    rows = [row for pages in writers for page in pages for row in page]
    images = dict(zip(rows, dataset.images.take(np.array(rows, np.int64)), strict=True))
    kinds = {row: _kinds(image) for row, image in images.items()}
    mixed = [*_mixed_tags(dataset)]
    for kind, wording in _WORDING.items():
        having, lacking = ([row for row in rows if kinds[row][kind] == x] for x in (True, False))
        if having and lacking:
            description = f"{len(having):,} of {len(rows):,} images {wording}"
            mixed.append(Mixture(kind, description, _names(dataset, min(having, lacking, key=len))))
    return Survey(len(rows), [*mixed, *_mixed_sizes(dataset, writers, images)])


_WORDING = {
    "bilevel": "are bilevel, and others are grey",
    "negative": "are negatives",
    "uneven_light": "are unevenly lit",
    "dark_border": "have a dark border",
}


def _sampled(dataset: Dataset) -> Iterator[list[list[int]]]:
    """Yield the rows to look at, by writer and then by page."""
    _, heights, widths = dataset.images.boxes.T
    pixels, rows_of = heights * widths, group(dataset.samples, by_writer)
    writers, spent = natural_sorted(rows_of), 0
    # The order is shuffled so that the limit on pixels does not leave out the dataset's end.
    for at in np.random.default_rng(0).permutation(evenly_spaced_rows(len(writers), MAX_WRITERS)):
        by_page = defaultdict(list)
        for row in rows_of[writers[at]]:
            if min(heights[row], widths[row]) >= SMALLEST_SIDE:
                by_page[dataset.samples[row].page or row].append(row)
        pages = list(by_page.values())
        chosen = []
        for number in evenly_spaced_rows(len(pages), MAX_PAGES):
            # The larger images hold enough writing to measure, and spacing them varies the text.
            own = np.array(pages[number])
            own = own[pixels[own] >= np.median(pixels[own])]
            own = own[evenly_spaced_rows(len(own), MAX_OF_PAGE)]
            chosen.append(own[: 1 + np.searchsorted(pixels[own].cumsum(), PAGE_PIXELS)].tolist())
            spent += pixels[chosen[-1]].sum()
        yield chosen
        if spent > MAX_PIXELS:
            return


def _kinds(image: Image) -> dict[str, bool]:
    """Return whether an image has each kind of capture."""
    image = 255 - image if (negative := is_negative(image)) else image
    (_, mid, _), levels = np.histogram(image[::3], 3)
    edges = np.count_nonzero(np.diff(image[::3] < levels.mean()))
    paper = cv2.morphologyEx(image[::4, ::4], cv2.MORPH_CLOSE, np.ones((11, 11), np.uint8))
    desk = paper <= DESK_BRIGHTNESS * paper.max()
    # Sheets are darker at their very edges, and the quantiles pass over stains and stamps.
    sheet = cv2.dilate(desk.view(np.uint8), np.ones((9, 9), np.uint8)) == 0
    dim, bright = np.quantile(paper[sheet], [0.1, 0.9]) if sheet.any() else (1, 1)
    return {
        "bilevel": bool(mid < MID_TONES * edges),
        "negative": negative,
        "uneven_light": bool(dim < UNEVEN_LIGHT * bright),
        "dark_border": any(side.mean() > 0.8 for side in (*desk[[0, -1]], *desk.T[[0, -1]])),
    }


def _mixed_tags(dataset: Dataset) -> Iterator[Mixture]:
    rows_of = defaultdict(list)
    for row, (across, down) in enumerate(np.nan_to_num(dataset.images.dpi).round().tolist()):
        tag = f"{across:g} dpi" if across == down else f"{across:g} x {down:g} dpi"
        rows_of[tag if across else "no tag"].append(row)
    if len(tags := sorted(rows_of, key=lambda tag: -len(rows_of[tag]))) > 1:
        counts = ", ".join(f"{len(rows_of[tag]):,} with {tag}" for tag in tags[:MAX_EXAMPLES])
        description = f"the files have {len(tags):,} different resolution tags: {counts}"
        rarer = [row for tag in tags[1:] for row in rows_of[tag]]
        yield Mixture("resolution_tag", description, _names(dataset, rarer))


def _mixed_sizes(
    dataset: Dataset, writers: Sequence[list[list[int]]], images: dict[int, Image]
) -> Iterator[Mixture]:
    spans = []
    for pages in writers:
        measured = []
        for page in pages:
            sizes, strokes = np.array([writing_size(cleaned(images[row])) for row in page]).T
            if strokes.sum() >= FEWEST_STROKES:
                measured.append((np.average(np.log(sizes), weights=strokes), page[0]))
        if len(measured) > 1:
            (least, small), (most, large) = min(measured), max(measured)
            spans.append((math.exp(most - least), small, large))
    far = sorted((span for span in spans if span[0] > SIZE_RATIO), reverse=True)
    if len(far) > MIXED_WRITERS * len(spans):
        description = (
            f"for {len(far):,} of {len(spans):,} writers, the writing is up to "
            f"{far[0][0]:.1f} times as large in one image as in another"
        )
        yield Mixture("writing_size", description, _names(dataset, far[0][1:]))


def _names(dataset: Dataset, rows: Sequence[int]) -> list[str]:
    return [dataset.samples[row].found_at for row in rows[:MAX_EXAMPLES]]
