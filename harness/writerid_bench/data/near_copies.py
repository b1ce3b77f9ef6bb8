"""Finding a dataset's near-copies: images that were saved again, resized or slightly cropped.

Each image's landmarks look for their nearest neighbours, and only the pairs that this suggests are
compared stroke by stroke. So the work grows as n log n, and not with the number of pairs.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from writerid_bench.arrays import Image, Indices, Mask, Matrix, batch_slices, rows_by
from writerid_bench.data.samples import Sample
from writerid_bench.imaging.matching import Boxes, Landmarks, frames_overlap, same_strokes

LEAF_SIZE = 2_048
"""How many landmarks are compared with each other at once."""
TREES = 4
MIN_SIMILARITY = 0.88
MAX_STRETCH = 0.08
"""Landmarks whose proportions differ by more must be `NEARLY_EQUAL` to suggest a pair."""
NEARLY_EQUAL = 0.97


@dataclass(frozen=True)
class CandidatePair:
    """Two rows of a dataset whose images may be copies."""

    rows: tuple[int, int]
    alignments: list[tuple[Boxes, Boxes]]
    """Landmarks of the one and of the other that may show the same spot, the likeliest first."""
    same_stem: bool = False
    """Whether the names differ only in the extension, so that even a plain dot counts as a copy."""

    def are_copies(self, image: Image, other: Image) -> bool:
        """Whether the pair's two images show the same strokes under any of the alignments."""
        return any(
            same_strokes(image, box, other, other_box, expected=self.same_stem)
            for box, other_box in self.alignments
        )


PairChecker = Callable[[Sequence[CandidatePair]], Iterable[bool]]
"""A function that loads each pair's images, and says whether they are copies."""


def near_copy_groups(
    names: Sequence[str], landmarks: Sequence[Landmarks], examine: PairChecker
) -> Indices:
    """Return a group number for each image, which it shares with its near-copies and no others."""
    index = _LandmarkIndex(landmarks)
    groups, searching = np.arange(len(names)), np.ones(len(names), bool)
    links: list[tuple[int, int]] = []
    candidates = _same_stem_pairs(names, landmarks)
    examined: set[tuple[int, int]] = set()
    # With three or more versions of an image, its nearest neighbour is not its only copy.
    while searching.any():
        candidates = index.candidates(groups, searching) | candidates
        pairs = [each for rows, each in candidates.items() if rows not in examined]
        found = [each.rows for each, copy in zip(pairs, examine(pairs), strict=True) if copy]
        examined, candidates = examined | candidates.keys(), {}
        groups = _connected(len(names), links := links + found)
        searching = np.isin(groups, groups[[row for row, _ in found]])
    return groups


def _same_stem_pairs(
    names: Sequence[str], landmarks: Sequence[Landmarks]
) -> dict[tuple[int, int], CandidatePair]:
    first: dict[str, int] = {}
    candidates = {}
    for row, name in enumerate(names):
        stem, _, extension = name.rpartition(".")
        if extension.isalnum() and (other := first.setdefault(stem or name, row)) != row:
            one, two = landmarks[other], landmarks[row]
            frames = np.array([[0, 0], one.size]), np.array([[0, 0], two.size])
            alignments = [frames, *_best_alignments(one, two)]
            candidates[other, row] = CandidatePair((other, row), alignments, same_stem=True)
    return candidates


def _best_alignments(one: Landmarks, other: Landmarks) -> list[tuple[Boxes, Boxes]]:
    """Return the boxes of up to three pairs of similar landmarks, the most similar first."""
    cosines = one.descriptors.astype(np.float32) @ other.descriptors.astype(np.float32).T
    best = cosines.max(axis=1)
    likeliest = [each for each in np.argsort(-best)[:3] if best[each] > MIN_SIMILARITY]
    return [(one.boxes[each], other.boxes[cosines[each].argmax()]) for each in likeliest]


class _LandmarkIndex:
    """An approximate nearest-neighbour index of all landmarks, as batches of similar ones."""

    def __init__(self, landmarks: Sequence[Landmarks]) -> None:
        self._landmarks = landmarks
        self._images = np.repeat(np.arange(len(landmarks)), [len(each.boxes) for each in landmarks])
        self._descriptors = np.vstack([each.descriptors for each in landmarks], dtype=np.float32)
        self._boxes = np.vstack([each.boxes for each in landmarks])
        self._sizes = np.array([each.size for each in landmarks])[self._images]
        rows, random = np.arange(len(self._images)), np.random.default_rng(0)
        # Images are in order of their names, and a copy's name is often next to its original's.
        self._batches = [rows[batch] for batch in batch_slices(len(rows), LEAF_SIZE)]
        for _ in range(TREES if len(rows) > LEAF_SIZE else 0):
            self._batches += _leaves(self._descriptors, rows, random)

    def candidates(self, groups: Indices, searching: Mask) -> dict[tuple[int, int], CandidatePair]:
        """Return the pairs that the `searching` images' landmarks suggest in other groups."""
        similarity, nearest = self._nearest(groups[self._images], searching[self._images])
        own = np.flatnonzero(similarity > MIN_SIMILARITY)
        boxes, other_boxes = self._boxes[own], self._boxes[other := nearest[own]]
        zoom = np.log(np.diff(boxes, axis=1) / np.diff(other_boxes, axis=1))[:, 0]
        plausible = (abs(zoom[:, 0] - zoom[:, 1]) < MAX_STRETCH) | (similarity[own] > NEARLY_EQUAL)
        plausible &= frames_overlap(boxes, self._sizes[own], other_boxes, self._sizes[other])
        pairs = np.sort(self._images[np.column_stack([own, other])[plausible]], axis=1)
        return {
            (a, b): CandidatePair((a, b), _best_alignments(self._landmarks[a], self._landmarks[b]))
            for a, b in np.unique(pairs, axis=0).tolist()
        }

    def _nearest(self, groups: Indices, searching: Mask) -> tuple[Matrix, Indices]:
        """Return each searching landmark's highest cosine in another group, and whose it is."""
        similarity, nearest = np.zeros(len(groups), np.float32), np.zeros(len(groups), np.int64)
        for batch in self._batches:
            queries = batch[searching[batch]]
            cosines = self._descriptors[queries] @ self._descriptors[batch].T
            cosines[groups[queries, None] == groups[batch]] = -1
            best = cosines.argmax(axis=1)
            highest = cosines[np.arange(len(queries)), best]
            better = highest > similarity[queries]
            similarity[queries[better]] = highest[better]
            nearest[queries[better]] = batch[best[better]]
        return similarity, nearest


def _leaves(points: Matrix, rows: Indices, random: np.random.Generator) -> Iterator[Indices]:
    """Yield the leaves of a random projection tree, which halves rows along a line through two."""
    if len(rows) <= LEAF_SIZE:
        yield rows
        return
    one, other = points[random.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(points[rows] @ (one - other), kind="stable")], 2):
        yield from _leaves(points, half, random)


def _connected(count: int, links: Sequence[tuple[int, int]]) -> Indices:
    """Return the number of each item's connected component."""
    if not links:
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(count, count))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1], np.int64)


def link_to_originals(samples: Sequence[Sample], groups: Sequence[Sequence[int]]) -> list[Sample]:
    """Return the samples with each near-copy given its group's first as its original and page.

    A page that is mostly copies of another page's samples is that page saved again. All of it moves
    there, even the dots and dashes that are too plain to be recognised.
    """
    pages = [(sample.writer, sample.page) for sample in samples]
    sizes, shared = Counter(pages), Counter[tuple[int, int]]()
    numbers = {page: number for number, page in enumerate(sizes)}
    for rows in groups:
        first, *others = dict.fromkeys(numbers[pages[row]] for row in rows)
        shared.update((min(first, other), max(first, other)) for other in others)
    listed = list(sizes)
    links = [
        (one, other)
        for (one, other), count in shared.items()
        if listed[one][1] and listed[other][1]
        if 2 * count > min(sizes[listed[one]], sizes[listed[other]])
    ]
    merged: dict[tuple[str, str | None], str | None] = {}
    for same in rows_by(_connected(len(listed), links)):
        name = min((listed[each][1] for each in same), key=lambda page: len(page or ""))
        merged |= {listed[each]: name for each in same}

    tied = [
        sample if merged[page] == sample.page else replace(sample, page=merged[page])
        for sample, page in zip(samples, pages, strict=True)
    ]
    for first, *others in groups:
        for row in others:
            tied[row] = replace(tied[row], page=tied[first].page, original=tied[first].name)
    return tied
