import cv2
import numpy as np
import pytest
import torch
from diffusers import AutoencoderKL

from tests.fitting import TINY_ENCODER, batch_of, plan_of
from writerid_bench.methods.base import Fitting, Labelled
from writerid_bench.methods.diffusion_encoder import codes
from writerid_bench.methods.diffusion_encoder.codes import Patches, Words
from writerid_bench.methods.diffusion_encoder.generator import Scribe, train_generator
from writerid_bench.methods.diffusion_encoder.sharpener import SharpenerTrainer
from writerid_bench.planning.pending_work import pending_work_of


def bar(height, width, grey=0):
    return np.pad(np.full((height, width), grey, np.uint8), 12, constant_values=255)


@pytest.fixture
def bars(monkeypatch):
    """Two words, a flat and an upright bar, in a black and a grey hand."""
    monkeypatch.setattr(codes, "FRAME", (16, 16))
    monkeypatch.setattr(codes, "PATCH", 4)
    images = [bar(*shape, grey) for grey in (0, 150) for shape in ((4, 12), (12, 4))]
    return Labelled(batch_of(images), np.array([0, 0, 1, 1]), ["flat", "upright"] * 2)


def test_the_generator_writes_the_word_in_the_hand_from_pure_noise(bars):
    trained = train_generator(bars, 0, steps=150, width=16, text_condition=True)
    written = Scribe(trained, {}, 0).write(bars.writers, np.array([2, 3, 0, 1]))
    real = Scribe(trained, {}, 0).real(np.arange(4))
    distances = np.linalg.norm(np.array(written, float)[:, None] - real, axis=(2, 3))
    assert distances.argmin(axis=1).tolist() == [0, 1, 2, 3]
    np.testing.assert_equal(
        written, Scribe(trained, {}, 0).write(bars.writers, np.array([2, 3, 0, 1]))
    )


def test_latents_are_encoded_once(bars, tmp_path, monkeypatch):
    blocks = {"down_block_types": ["DownEncoderBlock2D"], "up_block_types": ["UpDecoderBlock2D"]}
    AutoencoderKL(block_out_channels=[8], norm_num_groups=4, **blocks).save_pretrained(tmp_path)
    files = {"vae": next(tmp_path.glob("*.safetensors")), "vae_config": tmp_path / "config.json"}
    calls, encode = [], AutoencoderKL.encode
    monkeypatch.setattr(AutoencoderKL, "encode", lambda *given: calls.append(1) or encode(*given))
    trained = train_generator(bars, 0, steps=2, width=8, text_condition=True, **files)
    (image,) = Scribe(trained, files, 0).write(bars.writers[:1], np.array([1]), noise=0.1)
    assert (len(calls), trained["words/codes"].shape[1], image.shape) == (1, 4, (16, 16))


def test_words_share_one_scale_and_a_line_shows_its_inkiest_part():
    line = np.hstack([bar(6, 900, 100), bar(6, 400)])
    words = Words.of([*[bar(20, 252)] * 8, bar(20, 100), line])
    assert (words.scale, words.whole.tolist()) == (0.5, [True] * 9 + [False])
    areas = words.ink.flatten(1).sum(1) / 255
    assert areas[[0, 8]].tolist() == pytest.approx([20 * 252 / 4, 20 * 100 / 4], rel=0.05)
    assert words.ink[9].max() > 200


def test_patches_lose_nothing():
    ink = Words.of([bar(20, 90, grey) for grey in range(0, 200, 7)]).ink
    assert Patches().decode(Patches().encode(ink).float()).equal(ink)


def test_trials_of_a_fold_share_one_generator_which_follows_the_labels(workspace):
    def generators(**keys):
        entry = {"method": "diffusion_encoder", **TINY_ENCODER, "generated": {"grid": [0, 1, 2]}}
        entry["handcrafted"] = {"grid": [[], ["hinge"]]}
        plan = plan_of(workspace, {0}, methods=[entry], **keys)
        return plan, pending_work_of(plan, workspace).fold_stages

    plan, (key,) = generators()
    object.__setattr__(plan.benchmark.dataset, "fingerprint", "of other labels")
    assert key not in pending_work_of(plan, workspace).fold_stages


def test_the_sharpener_restores_blurred_strokes_in_the_writer_s_own_ink(bars):
    ink = Words.of(bars.batch).ink
    trainer = SharpenerTrainer(Fitting(bars), clean := Patches().encode(ink), steps=200)
    trainer.train()
    pixels = Patches.as_pixels(clean).float().numpy()[:, 0]
    blurred = torch.tensor(np.array([cv2.GaussianBlur(each, (0, 0), 1.2) for each in pixels]))
    blurred = torch.nn.functional.pixel_unshuffle(blurred[:, None], codes.PATCH)
    redrawn = trainer.sharpener.redraw(blurred, torch.from_numpy(bars.writers))
    before, after = (
        (each.float() - ink)[..., 3:-3, 3:-3].abs().mean()
        for each in (Patches().decode(blurred), redrawn)
    )
    assert after < before / 2
