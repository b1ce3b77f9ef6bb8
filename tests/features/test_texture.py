"""The parts of the texture description, each against a slow, plain twin."""

import math
from itertools import islice, pairwise

import numpy as np
import pytest

from writerid_bench.features.texture import (
    describe_texture,
    local_binary_patterns,
    multiscale_hinge,
    quill,
)
from writerid_bench.imaging.contours import trace


def corners(tracing, steps):
    """Each contour point, with those `steps` ahead and behind."""
    for start, end in pairwise(tracing.bounds):
        points = [complex(x, -y) for x, y in tracing.points[start:end].tolist()]
        for i, point in enumerate(points if len(points) > 2 * steps else []):
            yield point, points[(i + steps) % len(points)], points[i - steps]


def sixteenths(offset):
    return round(math.atan2(offset.imag, offset.real) / math.tau * 16, 6)


def slow_hinges(tracing):
    counts = np.zeros((4, 16, 16), int)
    for scale, steps in enumerate((2, 4, 8, 16)):
        for point, *ends in corners(tracing, steps):
            if point not in ends:
                counts[scale, *(math.floor(sixteenths(end - point)) for end in ends)] += 1
    return counts.reshape(4, 256)


def slow_quill(tracing):
    ink = {(x, -y) for y, x in np.argwhere(tracing.ink).tolist()}
    counts = np.zeros((16, 16), int)
    for point, ahead, behind in corners(tracing, 4):
        if chord := ahead - behind:
            across = [point + step * 1j * chord / abs(chord) for step in range(16)]
            inked = [(round(each.real), round(each.imag)) in ink for each in across]
            counts[round(sixteenths(chord)), [*inked, False].index(False) - 1] += 1
    return counts.ravel()


def slow_patterns(image, ink):
    counts = np.zeros((2, 4, 256), int)
    for (y, x), centre in np.ndenumerate(image):
        if not ink[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].any():
            continue
        for scale, radius in enumerate((1, 2, 4, 8)):
            pattern = 0
            for bit in range(8):
                row = y - round(radius * math.sin(bit * math.tau / 8))
                column = x + round(radius * math.cos(bit * math.tau / 8))
                row, column = (
                    min(max(at, 0), n - 1) for at, n in zip((row, column), ink.shape, strict=True)
                )
                lighter = image[row, column] > centre if ink[y, x] else image[row, column] >= centre
                pattern += int(lighter) * 2**bit
            counts[int(not ink[y, x]), scale, pattern] += 1
    return counts.reshape(8, 256)


@pytest.fixture(scope="module")
def images(dataset):
    speckle = np.random.default_rng(0).integers(0, 256, (30, 40), np.uint8)
    return [*islice(dataset.images, 4, 6), speckle, np.array([[255, 0]], np.uint8)]


@pytest.mark.parametrize(("fast", "slow"), [(multiscale_hinge, slow_hinges), (quill, slow_quill)])
def test_a_contour_feature_equals_its_twin(fast, slow, images):
    for tracing in map(trace, images):
        np.testing.assert_array_equal(fast(tracing), slow(tracing))


def test_patterns_equal_their_twin(images):
    for image in images:
        ink = trace(image).ink
        np.testing.assert_array_equal(local_binary_patterns(image, ink), slow_patterns(image, ink))


def test_quill_measures_a_ring_s_width_from_both_of_its_contours():
    image = np.full((220, 220), 255, np.uint8)
    image[10:210, 10:210], image[15:205, 15:205] = 0, 255
    by_width = quill(trace(image)).reshape(16, 16).sum(axis=0)
    assert by_width[5 - 1] > 0.9 * by_width.sum()


def test_margins_of_paper_change_nothing_and_a_speck_is_finite(images):
    word = np.where(trace(images[0]).ink, 0, 255).astype(np.uint8)
    near, far = (np.pad(word, margin, constant_values=255) for margin in (10, 90))
    rows = describe_texture([near, far, images[-1]])["texture"]
    np.testing.assert_array_equal(rows[0], rows[1])
    np.testing.assert_allclose(np.square(rows[0]).reshape(13, 256).sum(axis=1), 1, rtol=0.01)
    assert np.isfinite(rows).all()
