import numpy as np
import pytest

from tests.pages import write_line, write_page
from writerid_bench.data.synthetic import write_word
from writerid_bench.imaging import normalisation
from writerid_bench.imaging.captures import NAMED_CAPTURES, NO_DPI, Capture, random_capture
from writerid_bench.imaging.ink import crop_to_ink, scaled
from writerid_bench.imaging.normalisation import has_handwriting, normalise, training_copies
from writerid_bench.imaging.tiling import MAX_AREA, some_pieces

WORD = write_word("writing", seed=0, writer=0, page=0, sample=0)


def extent(image):
    return np.array(crop_to_ink(image, 0)[0].shape)


@pytest.mark.parametrize("write", [write_line, write_page])
@pytest.mark.parametrize("name", NAMED_CAPTURES)
def test_any_capture_of_a_line_or_page_comes_out_at_one_size_on_white(write, name):
    plain, captured = normalise(write()), normalise(NAMED_CAPTURES[name].apply(write()))
    assert extent(captured)[1] == pytest.approx(extent(plain)[1], rel=0.2)
    assert np.mean(captured > 245) > 0.7
    assert np.mean(captured < 128) > 0.005


@pytest.mark.parametrize(
    ("across", "down", "dpi"),
    [(2 / 3, 2 / 3, 200), (2, 2, 600), (0.68, 0.33, (204, 98)), (1, 1, 72), (1, 0.5, (2, 1))],
    ids=["200 dpi", "600 dpi", "fax", "a camera's tag", "a bare ratio"],
)
def test_a_word_is_scaled_by_a_believable_tag(across, down, dpi):
    found = normalise(scaled(WORD, across, down), np.broadcast_to(np.array(dpi, float), 2))
    np.testing.assert_allclose(found.shape, WORD.shape, atol=3)


def test_a_false_tag_does_not_mislead_on_a_line():
    told = normalise(write_line(), np.array([600.0, 600.0]))
    assert extent(told)[1] == pytest.approx(extent(normalise(write_line()))[1], rel=0.15)


@pytest.mark.parametrize("write", [write_line, write_page])
@pytest.mark.parametrize("dpi", [100.0, 600.0, 2400.0])
def test_a_tag_that_the_writing_contradicts_is_ignored(write, dpi):
    np.testing.assert_equal(normalise(write(), np.full(2, dpi)), normalise(write()))


def test_an_image_is_enlarged_only_up_to_a_limit(monkeypatch):
    small = scaled(write_page(), 0.4, 0.4)
    monkeypatch.setattr(normalisation, "MAX_PIXELS", 2 * small.size)
    for dpi in (NO_DPI, np.full(2, 120.0)):
        assert normalise(small, dpi).size == pytest.approx(2 * small.size, rel=0.02)


@pytest.mark.parametrize("around", [{"ruled": True}, {"border": 40}])
def test_the_grain_of_an_empty_sheet_is_neither_ink_nor_enlarged(around):
    sheet = Capture(**around, noise=3, jpeg=80).apply(np.full((700, 500), 240, np.uint8))
    np.testing.assert_equal(normalise(sheet), np.full_like(sheet, 255))


def test_faint_writing_on_grainy_paper_is_handwriting():
    faint = (240 - 0.12 * (255 - write_page())).astype(np.uint8)
    assert has_handwriting(normalise(Capture(noise=3).apply(faint)))


def test_a_word_keeps_its_size_unless_that_is_implausible():
    larger, huge = (normalise(scaled(WORD, each, each)) for each in (1.3, 4))
    assert larger.shape == scaled(WORD, 1.3, 1.3).shape
    assert huge.shape[1] < 2 * WORD.shape[1]


def test_skew_is_removed_from_a_line():
    turned = Capture(rotation=5).apply(write_line())
    assert extent(normalise(turned))[0] < 1.25 * extent(normalise(write_line()))[0]


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (3, 900), (900, 3), (40, 40)])
@pytest.mark.parametrize("kind", ["white", "black", "noise"])
def test_any_image_can_be_normalised_and_copied(shape, kind):
    noise = np.random.default_rng(0).integers(256, size=shape)
    image = np.broadcast_to({"white": 255, "black": 0, "noise": noise}[kind], shape).astype(
        np.uint8
    )
    copies = list(training_copies(normalise(image, NO_DPI), 12))
    assert [(copy.ndim, copy.dtype, copy.size > 0) for copy in copies] == [(2, np.uint8, True)] * 12


def test_copies_are_different_small_pieces_and_the_same_at_every_call():
    page = normalise(write_page())
    first, second = (list(training_copies(page, 8)) for _ in range(2))
    np.testing.assert_equal(first, second)
    assert len({copy.tobytes() for copy in first}) == 8
    assert max(copy.size for copy in first) < page.size / 4


def test_training_copies_leave_some_kinds_of_capture_for_tests():
    drawn = [random_capture(np.random.default_rng(seed)) for seed in range(200)]
    used = {name for each in drawn for name in each.model_dump(exclude_defaults=True)}
    assert used == {"pen", "blur", "resolution", "tagged", "gamma", "noise", "bilevel", "jpeg"}


def test_a_network_gets_a_bounded_part_of_a_full_page():
    pieces = some_pieces(np.tile(normalise(write_page()), (4, 1)))
    assert 0.7 * MAX_AREA < sum(piece.size for piece in pieces) < 1.3 * MAX_AREA
