from itertools import islice

import cv2
import numpy as np
import pytest
import torch
from pydantic import ValidationError
from scipy.linalg import logm

from tests.fitting import batch_of, trial_of
from writerid_bench.imaging.tiling import tiles_of
from writerid_bench.methods.fusion import Fusion
from writerid_bench.methods.probe.method import Probe
from writerid_bench.methods.texture import Texture
from writerid_bench.nn.pooling import Moments


def described(images, **parameters):
    (stage,) = Probe(copies=0, pretrained=False, **parameters).image_stages()
    (rows,) = stage.run({}, batch_of(images)).values()
    return rows


def test_pooling_equals_its_twin_over_several_tiles():
    rng = np.random.default_rng(0)
    stages = rng.normal(1, 1, (2, 8, 10, 7)).astype(np.float32)
    inks = (rng.random((2, 32, 40)) < 0.005).astype(np.uint8)
    moments, places = Moments(1, channels=7, groups=3, device=torch.device("cpu")), []
    for stage, ink in zip(stages, inks, strict=True):
        moments.add([0], torch.from_numpy(stage)[None], [ink])
        for y, x in np.ndindex(8, 10):
            if ink[max(4 * y - 4, 0) : 4 * y + 8, max(4 * x - 4, 0) : 4 * x + 8].any():
                places.append(stage[y, x])
    covariance = np.cov(
        [[each[first::3].sum() for each in places] for first in range(3)], bias=True
    )
    logarithm = logm(covariance + 0.03 * covariance.diagonal().mean() * np.eye(3))
    expected = [*np.mean(places, axis=0), *logarithm[np.triu_indices(3)]]
    assert 10 < len(places) < 120
    np.testing.assert_allclose(moments.pooled()[0], expected, atol=1e-4)


@pytest.mark.parametrize(("size", "longest"), [(None, 1024), ((224, 224), 224)])
def test_a_page_s_tiles_are_bounded_and_hold_its_ink_once(size, longest):
    page = np.full((3500, 2480), 255, np.uint8)
    page[100:110, 200:2300] = page[3300:3330, 200:230] = 0
    tiles = list(tiles_of(page, 1, None, size))
    assert max(side for tile in tiles for side in tile.shape) <= longest
    assert all(ink.any() for _, ink in tiles)
    assert sum(np.count_nonzero(darkness) for darkness, _ in tiles) == np.sum(page == 0)


def test_scale_magnifies_and_spread_undoes_a_zoom():
    word = np.full((60, 120), 255, np.uint8)
    word[10:50, 20:100] = 0
    zoomed = cv2.resize(word, None, fx=2, fy=2)

    def area(*arguments):
        return sum(int(ink.sum()) for _, ink in tiles_of(*arguments, None))

    assert area(word, 2, None) == pytest.approx(4 * area(word, 1, None), rel=0.02)
    assert area(zoomed, 1, 8) == pytest.approx(area(word, 1, 8), rel=0.05)


@pytest.mark.parametrize("backbone", ["test_resnet", "test_vit", "test_convnext"])
def test_any_backbone_describes_any_image_whatever_its_company(backbone, dataset):
    odd = [np.array([[255, 0]], np.uint8), np.full((40, 40), 255, np.uint8)]
    images = [*odd, *islice(dataset.images, 2)]
    rows = described(images, backbone=backbone, channels=8)
    assert np.isfinite(rows).all()
    assert not np.array_equal(rows[2], rows[3])
    np.testing.assert_array_equal(described(images[3:], backbone=backbone, channels=8), rows[3:])


@pytest.mark.parametrize("method", [Probe, Fusion])
@pytest.mark.parametrize("backbone", ["resnet81", "resnet18.nonsense"])
def test_an_unknown_backbone_is_refused(method, backbone):
    with pytest.raises(ValidationError, match="timm has no backbone"):
        method(backbone=backbone)


def test_fusion_needs_a_part():
    with pytest.raises(ValidationError, match="every weight is 0"):
        Fusion(magnified=0, native=0, levelled=0, texture=0)


def test_fusion_shares_the_stages_of_the_methods_that_it_fuses():
    stages = Fusion(texture=1).image_stages()
    assert all(stage in stages for stage in [*Probe().image_stages(), *Texture().image_stages()])
    assert len({stage.arguments.get("label") for stage in stages}) == 4


def test_fusion_s_scores_and_cosines_are_weighted_means_of_its_parts(dataset):
    def scores_and_cosines(method):
        trial = trial_of(method, dataset)
        model, batch = trial.fit().model, trial.parts.batch(trial.fold.test)
        embeddings = method.embed(model, batch)
        return np.hstack([method.score(model, batch), embeddings @ embeddings.T])

    fusion = Fusion(backbone="test_resnet", magnified=0, native=3, levelled=0, texture=1)
    fused, probe, texture = map(
        scores_and_cosines, (fusion, Probe(backbone="test_resnet"), Texture())
    )
    np.testing.assert_allclose(fused, 0.75 * probe + 0.25 * texture, atol=1e-4)
