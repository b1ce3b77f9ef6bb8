import numpy as np
import pytest
import torch
from scipy.ndimage import map_coordinates

from tests.fitting import TINY_ENCODER
from writerid_bench.imaging.warp import Warp
from writerid_bench.methods.diffusion_encoder import crops
from writerid_bench.methods.diffusion_encoder.batches import paired_batches
from writerid_bench.methods.diffusion_encoder.crops import canvas_of
from writerid_bench.methods.diffusion_encoder.generator import tokens_of
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.nn import device

CPU = torch.device("cpu")


def params(**changes):
    return DiffusionEncoder(**TINY_ENCODER | {"zoom": 1} | changes)


def line(width=1000):
    """Upright strokes 3 pixels wide, in a wide margin."""
    image = np.full((80, width), 255, np.uint8)
    image[30:50, 20:-20] = np.where(np.arange(width - 40) % 10 < 3, 55, 255)
    return image


def last_crop(**changes):
    torch.manual_seed(0)
    return crops.Crops([line()], params(**changes), 0, CPU).random(torch.tensor([0, 0]))[-1, 0]


def test_tiles_keep_stroke_size_and_cover_the_ink():
    tiles = canvas_of(line(), params()).tiles((32, 64))
    assert {tile.shape for tile, _ in tiles} == {(32, 64)}
    assert sum(amount for _, amount in tiles) >= 0.99 * np.sum(line() < 255)
    assert all(set(np.unique(tile)) == {0, 200} for tile, _ in tiles)


def test_the_box_holds_the_whole_sample_in_one_frame():
    canvas = canvas_of(line(), params(framing="box"))
    assert canvas.ink.shape == (32, 64)
    assert canvas.ink.sum() / canvas.scale**2 == pytest.approx(200 * np.sum(line() < 255), rel=0.15)


def test_binary_ink_hides_the_pen_s_darkness():
    paler = np.where(line() < 255, 150, 255).astype(np.uint8)
    assert np.array_equal(*(canvas_of(each, params(ink="binary")).ink for each in (line(), paler)))


@pytest.mark.parametrize("framing", ["tiles", "box"])
@pytest.mark.parametrize("image", [[[0, 255]], [[255] * 3] * 3])
def test_a_speck_or_blank_still_gives_a_frame(framing, image):
    canvas = canvas_of(np.array(image, np.uint8), params(framing=framing))
    assert [tile.shape for tile, _ in canvas.tiles((32, 64))] == [(32, 64)]


def test_crops_are_windows_of_their_own_sample_and_lines_are_drawn_more_often():
    source = crops.Crops([line(80), line(1300) // 2 + 128], params(), 0, CPU)
    assert source.samples.tolist() == [0, 1, 1, 1]
    word, piece = (255 * source.random(torch.tensor([draw] * 50)) for draw in (0, 3))
    assert set(word.round().unique().tolist()) == {0, 200}
    assert set(piece.round().unique().tolist()) == {0, 100}


def test_data_too_large_for_the_device_stays_behind_and_is_sent_by_the_batch(monkeypatch):
    rows, elsewhere = torch.zeros(100, 10), torch.device("meta")
    assert device.DeviceTensor(rows, elsewhere).stored_on == elsewhere
    monkeypatch.setattr(device, "resident_bytes", lambda _: 1000)
    streamed = device.DeviceTensor(rows, elsewhere)
    assert (streamed.stored_on, streamed[torch.arange(3)].device) == (CPU, elsewhere)


def test_a_training_warp_moves_half_of_the_crops():
    warped = params(warp={"alpha": 90, "sigma": 5})
    batches = []
    for each in (params(), warped):
        torch.manual_seed(0)
        source = crops.Crops([line()], each, 0, CPU)
        batches.append(source.random(torch.zeros(8, dtype=torch.long)))
    assert [torch.equal(*pair) for pair in zip(*batches, strict=True)] == [True] * 4 + [False] * 4


@pytest.mark.parametrize("scale", [1.0, 0.5])
def test_the_batched_warp_moves_ink_in_source_pixels(scale, monkeypatch):
    field = np.tile(np.array([3.0, -1.5], np.float32), (50, 50, 1))
    monkeypatch.setattr(Warp, "field", lambda *_: field)
    plain, warped = (last_crop(scale=scale, warp=warp) for warp in ({}, {"alpha": 1, "sigma": 1}))
    y, x = np.indices((32, 64))
    expected = map_coordinates(plain, [y - 1.5 * scale, x + 3 * scale], order=1)
    np.testing.assert_allclose(warped[2:, :-3], expected[2:, :-3], atol=1e-4)


def test_zoom_changes_the_size_of_half_the_crops():
    square = np.full((20, 20), 255, np.uint8)
    square[7:13, 7:13] = 0
    source = crops.Crops([square], params(zoom=1.5), 0, CPU)
    sides = source.random(torch.zeros(400, dtype=torch.long)).sum(dim=(1, 2, 3)).sqrt()
    assert (sides.min(), sides.max()) == pytest.approx((6 / 1.5, 6 * 1.5), abs=0.4)
    assert ((sides - 6).abs() < 1e-3).float().mean() == pytest.approx(0.5, abs=0.1)


def test_a_form_s_line_along_the_edge_is_not_ink_but_a_stroke_across_the_word_is():
    ruled, struck = line(300), line(300)
    ruled[-3], struck[40] = 0, 0
    assert np.array_equal(canvas_of(ruled, params()).ink, canvas_of(line(300), params()).ink)
    assert canvas_of(struck, params()).inked.all(axis=1).any()


def test_an_epoch_pairs_different_words_of_one_writer_and_misses_no_row():
    writers, words = np.repeat([0, 1, 2], [20, 9, 1]), np.arange(30) % 4
    rows = np.concatenate(paired_batches(writers, words, 8, np.random.default_rng(0)))
    first, second = rows[::2], rows[1::2]
    assert set(rows) == set(range(30))
    assert np.array_equal(writers[first], writers[second])
    assert (words[first] != words[second])[writers[first] < 2].all()


def test_text_in_any_script_has_its_own_tokens():
    tokens = tokens_of(["", "hand", "صخر", "غزال", "手", "x" * 500])
    assert len(tokens.unique(dim=0)) == 6


@pytest.mark.parametrize("size", [1, 3, 4, 64])
def test_crops_cut_in_chunks_are_those_cut_at_once(size):
    source = crops.Crops([line()], params(zoom=1.4, warp={"alpha": 90, "sigma": 5}), 0, CPU)
    items = torch.zeros(9, dtype=torch.long)
    torch.manual_seed(0)
    chunks = list(source.random_chunks(items, size))
    torch.manual_seed(0)
    assert max(map(len, chunks)) <= size
    assert torch.equal(torch.cat(chunks), source.random(items))
