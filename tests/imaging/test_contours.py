from itertools import islice, pairwise

import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from writerid_bench.imaging.contours import trace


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
