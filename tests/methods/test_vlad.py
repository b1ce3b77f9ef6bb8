import cv2
import numpy as np
import pytest

from tests.fitting import trial_of
from writerid_bench.features import sift
from writerid_bench.features.sift import root_sift
from writerid_bench.imaging.contours import trace
from writerid_bench.methods import vlad
from writerid_bench.methods.vlad import Vlad, aggregate, encode

SIFT = {"cell": 4, "spacing": 6}
TINY = SIFT | {"clusters": 8, "local_dimensions": 16, "dimensions": 32, "refit": False}


@pytest.fixture(scope="module")
def word(dataset):
    return max(dataset.images, key=np.size)


def test_descriptors_agree_with_opencv_s_sift(word):
    word = np.pad(word, 30, mode="edge")
    # OpenCV's cells are 1.5 times a key point's size, and its directions turn the other way.
    points = [cv2.KeyPoint(x, y, 4, 0) for x, y in trace(word).points[::9].tolist()]
    theirs = cv2.SIFT.create(sigma=0.9).compute(word, points)[1].reshape(-1, 16, 8)
    theirs = theirs[..., -np.arange(8)].reshape(-1, 128)
    cosines = np.sum(root_sift(word, 6, 9) * np.sqrt(theirs / theirs.sum(1, keepdims=True)), 1)
    assert cosines.min() > 0.95


def test_a_page_gives_the_same_descriptors_in_bands_as_whole(word, monkeypatch):
    page = np.tile(word, (8, 1))
    banded = root_sift(page, **SIFT)
    monkeypatch.setattr(sift, "ROWS_AT_ONCE", len(page))
    whole = root_sift(page, **SIFT)
    np.testing.assert_allclose(np.sort(banded, axis=0), np.sort(whole, axis=0), atol=1e-3)


def test_the_encoding_equals_its_formula():
    points, centres = np.split(np.random.default_rng(0).normal(size=(45, 3)), [40])
    sums = np.zeros_like(centres)
    for point in points:
        nearest = np.linalg.norm(centres - point, axis=1).argmin()
        sums[nearest] += point - centres[nearest]
    roots = (np.sign(sums) * np.abs(sums) ** 0.5).ravel()
    np.testing.assert_allclose(aggregate(points, centres), roots / np.linalg.norm(roots))


def test_samples_beyond_those_that_it_learns_from_keep_their_order(dataset, monkeypatch):
    monkeypatch.setattr(vlad, "PROJECTION_IMAGES", 50)
    monkeypatch.setattr(vlad, "IMAGES_AT_ONCE", 30)
    trial = trial_of(Vlad(**TINY), dataset)
    (learnt,) = trial.shared
    again = encode(trial.parts.batch(trial.fold.train), SIFT, learnt)
    np.testing.assert_allclose(learnt["train"], again, atol=1e-5)


def test_it_encodes_blank_paper_dots_and_pages_with_fewer_samples_than_dimensions(dataset, word):
    trial = trial_of(Vlad(**TINY | {"dimensions": 999, "clusters": 9}), dataset)
    model = trial.fit().model
    images = [np.full((9, 9), 255, np.uint8), np.zeros((1, 1), np.uint8), np.tile(word, (9, 4))]
    assert np.isfinite(encode(images, SIFT, model)).all()


def test_too_few_descriptors_fail_with_that_reason(dataset, monkeypatch):
    monkeypatch.setattr(vlad, "CODEBOOK_IMAGES", 2)
    with pytest.raises(ValueError, match="lower spacing or clusters"):
        trial_of(Vlad(spacing=100), dataset)
