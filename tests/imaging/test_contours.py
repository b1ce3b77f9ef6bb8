from itertools import islice, pairwise

import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from writerid_bench.imaging.contours import trace
from writerid_bench.imaging.ink import ink_mask


def as_loops(contours):
    """Whichever point each starts from, and in whichever order they come."""
    lists = [list(map(tuple, each.reshape(-1, 2).tolist())) for each in contours]
    return sorted(
        min(own[at:] + own[:at] for at, point in enumerate(own) if point == first)
        for own in lists
        for first in [min(own)]
    )


def assert_as_opencv(image):
    tracing = trace(image)
    theirs, _ = cv2.findContours(tracing.ink.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    ours = [tracing.points[start:end] for start, end in pairwise(tracing.bounds)]
    assert as_loops(ours) == as_loops(theirs)


def test_handwriting_has_opencv_s_contours(dataset):
    for image in islice(dataset.images, 16):
        assert_as_opencv(image)


@settings(deadline=None)
@given(st.integers(1, 12), st.integers(1, 140), st.floats(0, 1), st.integers(0, 2**32))
def test_any_speckle_has_opencv_s_contours(height, width, density, seed):
    paper = np.random.default_rng(seed).random((height, width)) > density
    assert_as_opencv(255 * paper.view(np.uint8))


def test_handwriting_has_opencv_s_ink(dataset):
    for image in dataset.images:
        np.testing.assert_array_equal(trace(image).ink, ink_mask(image))


@settings(deadline=None)
@given(st.integers(1, 40), st.integers(1, 140), st.integers(0, 255), st.integers(0, 2**32))
def test_no_threshold_parts_any_grey_levels_better(height, width, darkest, seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(darkest, 256, (height, width), np.uint8)
    image[: rng.integers(height)] = 255

    def spread(ink):
        return sum(part.size * part.var() for part in (image[ink], image[~ink]) if part.size)

    least = min(spread(image <= level) for level in np.unique(image))
    assert spread(trace(image).ink) <= least + 1e-6
    assert_as_opencv(image.T)
