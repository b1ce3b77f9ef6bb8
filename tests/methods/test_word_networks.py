import numpy as np
import pytest
import torch
from pydantic import ValidationError
from torch.nn.functional import max_pool2d

from tests.fitting import trial_of
from writerid_bench.data.image_store import ImageStore
from writerid_bench.methods.base import Batch, Fitting, Labelled
from writerid_bench.methods.word_networks.frames import frames_of, moved, pieces_of, stacked
from writerid_bench.methods.word_networks.methods import FragNet, GrRnn

TINY = {"channels": 2, "height": 16, "width": 32, "epochs": 1}


def batch_of(images, folder):
    np.concatenate([image.ravel() for image in images]).tofile(folder / "pixels")
    offsets = np.cumsum([0, *(image.size for image in images)])
    boxes = [(offsets[number], *image.shape) for number, image in enumerate(images)]
    return Batch(ImageStore(folder / "pixels", np.array(boxes)))


def hatched(height, width):
    image = np.full((height, width), 255, np.uint8)
    image[:, ::8] = 0
    return image


def test_the_default_networks_have_the_published_sizes():
    def blocks(*pairs):
        return sum(9 * inputs * out + 9 * out * out + 4 * out for inputs, out in pairs)

    with torch.device("meta"):
        fragnet, gr_rnn = FragNet().network(105), GrRnn().network(105)
    assert FragNet(channels=1).network(3)(torch.zeros(2, 1, 64, 128)).shape == (2, 5, 8)
    shared = blocks((1, 64), (64, 128), (128, 256), (256, 512)) + 513 * 105
    pathway = blocks((1, 64), (128, 128), (256, 256), (512, 512), (1024, 512))
    assert sum(each.numel() for each in fragnet.parameters()) == shared + pathway
    assert sum(each.numel() for each in gr_rnn.parameters()) == shared + 257 * 512 + 6 * 513 * 512


def test_each_fragment_is_joined_to_its_own_window_of_the_pyramid():
    network = FragNet(channels=4, height=48, width=64, fragment=32).network(3).eval()
    ink = torch.rand(2, 1, 48, 64)
    pyramid, expected = network.pyramid(ink), []
    for top, left in [(y, x) for y in (0, 16) for x in (0, 16, 32)]:
        maps = network.entry(ink[..., top : top + 32, left : left + 32])
        for join, whole, step in zip(network.pathway, pyramid, (1, 2, 4, 8), strict=True):
            window = whole[..., top // step :, left // step :][..., : 32 // step, : 32 // step]
            maps = max_pool2d(join(torch.cat([window, maps], 1)), 2)
        expected.append(maps.mean((2, 3)))
    torch.testing.assert_close(network(ink), torch.stack(expected, 1), atol=1e-7, rtol=1e-4)


@pytest.mark.parametrize("strips", ["vertical", "horizontal"])
def test_the_recurrence_starts_from_the_context_and_sums_residual_states(strips):
    network, ink = GrRnn(channels=2, strips=strips).network(3), torch.rand(2, 1, 64, 128)
    *_, third, fourth = network.pyramid(ink)
    hidden, total = max_pool2d(fourth, 2).mean((2, 3)), 0
    for strip in max_pool2d(third, 2).chunk(8, dim=3 if strips == "vertical" else 2):
        local = network.widen(strip.mean((2, 3)))
        hidden = local + network.cell(local, hidden)
        total = total + hidden
    torch.testing.assert_close(network(ink)[:, 0], total)


def test_a_word_keeps_its_proportions_and_moves_only_within_its_frame():
    _, ink, room = stacked(frames_of([np.zeros((50, 400), np.uint8)], GrRnn()))
    assert room.tolist() == [[48, 0]]
    assert moved(ink, room // 2)[0, 0].all(1).nonzero().ravel().tolist() == list(range(24, 40))
    assert moved(ink, room)[0, 0, 48:].sum() == moved(ink, room).sum() == 16 * 128


@pytest.mark.parametrize(
    ("size", "count"), [((320, 640), 1), ((110, 1536), 6), ((512, 1024), 16), ((1, 2560), 10)]
)
def test_only_lines_and_pages_are_cut_into_pieces(size, count):
    assert len(pieces_of(hatched(*size), GrRnn())) == count


def test_empty_pieces_are_left_out():
    line = hatched(110, 1536)
    line[:, 256:1280] = 255
    assert len(pieces_of(line, GrRnn())) == 2


@pytest.mark.parametrize(
    "method", [GrRnn(**TINY, precision="bfloat16"), FragNet(**TINY, fragment=16)]
)
def test_it_scores_dots_lines_pages_and_blank_paper(method, dataset, tmp_path):
    model = trial_of(method, dataset).fit().model
    blank = np.full((900, 900), 255, np.uint8)
    batch = batch_of([hatched(1, 1), hatched(110, 1536), hatched(1400, 1000), blank], tmp_path)
    assert np.isfinite(method.score(model, batch)).all()
    assert method.embed(model, batch).shape == (4, 16)


def test_a_line_scores_the_mean_of_its_pieces(dataset, tmp_path):
    method, line = GrRnn(**TINY), np.random.default_rng(0).integers(256, size=(99, 800), dtype="u1")
    line[:, :200] //= 4
    batch = batch_of([line, *pieces_of(line, method)], tmp_path)
    whole, *pieces = method.score(trial_of(method, dataset).fit().model, batch)
    np.testing.assert_allclose(whole, np.mean(pieces, axis=0), atol=1e-5)


@pytest.mark.parametrize(
    ("method", "shares"),
    [
        (GrRnn(**TINY | {"epochs": 5}, batch_size=999), [1, 1 / 2, 1 / 4, 1 / 8, 1 / 16]),
        (FragNet(**TINY | {"epochs": 6}, fragment=16, batch_size=999), [1, 1, 0.5, 0.5, 0.1, 0.05]),
    ],
)
def test_the_schedule_stretches_over_the_epochs(method, shares, dataset, monkeypatch):
    rates = []
    monkeypatch.setattr(torch.optim.Adam, "step", lambda it: rates.append(it.param_groups[0]["lr"]))
    trial_of(method, dataset).fit()
    assert rates == pytest.approx(1e-4 * np.array(shares))


def test_an_interrupted_fit_continues_to_the_same_model(dataset):
    def interrupt(epoch):
        saved[epoch.fit] = {name: array.copy() for name, array in epoch.checkpoint.items()}
        if epoch.number == 1:
            raise KeyboardInterrupt

    method, saved = GrRnn(**TINY | {"epochs": 2}), {}
    trial = trial_of(method, dataset, checkpoints=saved, on_epoch=interrupt)
    with pytest.raises(KeyboardInterrupt):
        trial.fit()
    resumed, undisturbed = trial.fit(), trial_of(method, dataset).fit()
    assert set(resumed.notes.curves) == {"loss", "val_top1"}
    assert resumed.notes.curves == undisturbed.notes.curves
    np.testing.assert_equal(resumed.model, undisturbed.model)


def test_a_large_first_loss_is_not_taken_for_divergence(dataset):
    train = Labelled(Batch(dataset.images.take(np.arange(4))), np.arange(4) % 2, [""] * 4)
    GrRnn(**TINY | {"width": 512, "channels": 1}).fit(Fitting(train))
    with pytest.raises(FloatingPointError, match="lower learning_rate"):
        GrRnn(**TINY, batch_size=2, learning_rate=1e4).fit(Fitting(train))


def test_a_fragment_larger_than_the_frame_is_refused():
    with pytest.raises(ValidationError, match="set 32 or less"):
        FragNet(height=32)
