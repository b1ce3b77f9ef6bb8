import numpy as np
import pytest
from pydantic import ValidationError
from scipy.ndimage import gaussian_filter, map_coordinates

from writerid_bench.imaging.warp import NO_WARP, Warp

WARP = Warp(alpha=90, sigma=5)


def test_the_field_is_equation_1():
    noise = 2 * np.random.default_rng(0).random((100, 120, 2), np.float32) - 1
    expected = 90 * gaussian_filter(noise, (5, 5, 0))[20:-20, 20:-20]
    np.testing.assert_allclose(WARP.field(60, 80), expected, atol=1e-3)


def test_the_image_is_remapped_as_in_equation_3(dataset, monkeypatch):
    image = next(iter(dataset.images))
    field = WARP.field(image.shape[0] + 1, image.shape[1] + 1)
    monkeypatch.setattr(Warp, "field", lambda *_: field)
    y, x = np.indices(image.shape)
    places = [y + field[:-1, :-1, 1], x + field[:-1, :-1, 0]]
    expected = map_coordinates(image.astype(float), places, order=1, mode="nearest")
    np.testing.assert_allclose(WARP.apply(image), expected, atol=1)


@pytest.mark.parametrize(("alpha", "sigma", "pixels"), [(30, 5, 0.98), (36, 7, 0.84)])
def test_strength_is_the_rms_displacement(alpha, sigma, pixels):
    warp = Warp(alpha=alpha, sigma=sigma)
    assert warp.strength == pytest.approx(pixels, abs=0.005)
    assert warp.field(512, 2048).std() == pytest.approx(pixels, rel=0.03)


def test_a_sample_always_meets_the_same_warp_and_another_sample_another():
    stripes = np.tile(np.arange(200, dtype=np.uint8) // 8 % 2 * 255, (60, 1))
    other = stripes.copy()
    other[0, 0] += 1
    assert np.array_equal(WARP.apply(stripes), WARP.apply(stripes.copy()))
    assert np.mean(WARP.apply(stripes) != WARP.apply(other)) > 0.3


@pytest.mark.parametrize("shape", [(1, 1), (8, 3000), (700, 5)])
def test_any_size_keeps_its_shape_and_its_paper(shape):
    assert np.array_equal(WARP.apply(paper := np.full(shape, 240, np.uint8)), paper)


def test_there_is_one_way_to_say_no_warp():
    assert Warp(alpha=0, sigma=5) == NO_WARP
    assert NO_WARP.model_dump() == {"alpha": 0, "sigma": None}
    for half in ({"alpha": 30}, {"sigma": 5}):
        with pytest.raises(ValidationError, match="needs alpha and sigma"):
            Warp(**half)
