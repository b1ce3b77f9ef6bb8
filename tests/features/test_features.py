"""Each compiled kernel against a slow, plain twin."""

import math
from itertools import combinations, groupby, islice, pairwise

import numpy as np
import pytest

from writerid_bench.features.histograms import FEATURES, count_features, root_frequencies
from writerid_bench.imaging.contours import trace


def degrees(right, up):
    return round(math.degrees(math.atan2(up, right)), 6) % 360


def slow_angles(tracing):
    contour = set(map(tuple, tracing.points.tolist()))
    counts = []
    for reach in (2, 3, 4):
        square = [(x, y) for x in range(-reach, reach + 1) for y in range(reach + 1)]
        edge = [(x, y) for x, y in square if max(abs(x), y) == reach and degrees(x, y) < 180]
        for right, up in sorted(edge, key=lambda offset: degrees(*offset)):
            counts.append(sum((x + right, y - up) in contour for x, y in contour))
    return counts


def legs(tracing):
    for start, end in pairwise(tracing.bounds):
        points = tracing.points[start:end].tolist()
        for i, (x, y) in enumerate(points if len(points) > 20 else []):
            ends = points[(i + 10) % len(points)], points[i - 10]
            if [x, y] not in ends:
                yield [degrees(far_x - x, y - far_y) for far_x, far_y in ends]


def slow_hinge(tracing):
    pairs = [tuple(sorted(int(angle // 9) for angle in leg)) for leg in legs(tracing)]
    return [pairs.count(pair) for pair in combinations(range(40), 2)]


def slow_direction(tracing):
    bins = [int(ahead % 180 // 5) for ahead, _ in legs(tracing)]
    return [bins.count(each) for each in range(36)]


def slow_run_length(tracing):
    counts = []
    for lines in (tracing.ink, tracing.ink.T):
        runs = [min(len(list(run)), 60) for line in lines for ink, run in groupby(line) if ink]
        counts += [runs.count(length) for length in range(1, 61)]
    return counts


TWINS = {
    "angles": (36, slow_angles),
    "hinge": (780, slow_hinge),
    "direction": (36, slow_direction),
    "run_length": (120, slow_run_length),
}


@pytest.fixture(scope="module")
def images(dataset):
    speckle = np.random.default_rng(0).integers(0, 2, (30, 40), np.uint8) * 255
    bar = np.full((9, 90), 255, np.uint8)
    bar[4] = 0
    dot = np.array([[255, 0]], np.uint8)
    return [*islice(dataset.images, 4, 8), speckle, bar, bar.T.copy(), dot]


@pytest.mark.parametrize("name", FEATURES)
def test_a_feature_equals_its_twin(name, images):
    bins, twin = TWINS[name]
    counts = count_features(images, [name])[name]
    assert counts.shape == (len(images), bins)
    assert counts[:4].sum() > 0
    assert counts.tolist() == [twin(trace(image)) for image in images]


def test_an_image_with_no_contour_to_speak_of_gives_finite_frequencies(images):
    frequencies = root_frequencies(count_features(images, ["hinge"]), ["hinge"])
    np.testing.assert_allclose(np.square(frequencies[:4]).sum(axis=1), 1, rtol=1e-5)
    assert not frequencies[-1].any()
