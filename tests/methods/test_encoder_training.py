import math

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from tests.fitting import TINY_ENCODER, trial_of
from writerid_bench.arrays import nested
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.methods.base import Fitting
from writerid_bench.methods.diffusion_encoder import losses
from writerid_bench.methods.diffusion_encoder.encoder import Encoder, Pool
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.diffusion_encoder.training import EncoderTrainer


def encoder(**changes):
    return DiffusionEncoder(**TINY_ENCODER | changes)


def training(dataset, files=None, source=None, **changes):
    trial = trial_of(encoder(**changes, pretrained=False, vae=None), dataset)
    train = trial.parts.labelled(trial.fold.train, np.unique(trial.parts.corpus.writers))
    fitting = Fitting(train, files=files or {}, source=source or {})
    return EncoderTrainer(encoder(**changes, vae="local/vae" if files else None), fitting)


def test_the_denoising_loss_reaches_the_backbone(dataset):
    run, items = training(dataset), torch.arange(8)
    _, loss = run.step_losses(items, items[:0])["denoising_loss"]
    loss.backward()
    assert next(run.encoder.backbone.parameters()).grad.abs().sum() > 0
    assert run.encoder.classify.weight.grad is None


@pytest.mark.parametrize(("style_from", "used"), [("same_image", 0), ("other_word", 1)])
def test_the_style_comes_from_the_target_or_from_its_partner(dataset, style_from, used):
    run = training(dataset, style_from=style_from, denoiser_batch=1)
    embeddings = torch.randn(4, 256, requires_grad=True)
    run.diffusion.loss(torch.arange(4), embeddings).backward()
    assert embeddings.grad.any(dim=1).nonzero().tolist() == [[used]]


def test_style_and_text_each_change_what_is_generated(dataset):
    run = training(dataset)
    run.run()

    def generated(style, content):
        run.diffusion.random.manual_seed(0)
        return run.diffusion.generate(run.encoder, torch.tensor([style]), torch.tensor([content]))

    assert torch.equal(generated(0, 0), generated(0, 0))
    assert (generated(0, 0) != generated(-1, 0)).float().mean() > 0.1
    assert run.data.texts[0] != run.data.texts[2]
    assert not torch.equal(generated(0, 0), generated(0, 2))


def test_a_weight_of_zero_turns_the_denoiser_off(dataset):
    fit = trial_of(encoder(diffusion_weight=0), dataset).fit()
    assert {name: list(curve) for name, curve in fit.notes.curves.items()} == {
        "loss": [1, 2],
        "val_top1": [1, 2],
    }
    assert not fit.pictures


@pytest.mark.parametrize(
    "change",
    [
        {"generated": 0.5},
        {"generated": 0.5, "generated_noise": 1, "generated_words": "any"},
        {"metric_weight": 1},
    ],
)
def test_each_part_changes_what_is_learnt(dataset, change):
    plain, changed = (training(dataset, **each).run() for each in ({}, change))
    assert not torch.equal(plain.classify.weight, changed.classify.weight)


def test_latents_are_encoded_once(dataset, tmp_path, monkeypatch):
    from diffusers import AutoencoderKL

    blocks = {
        "down_block_types": ["DownEncoderBlock2D"] * 3,
        "up_block_types": ["UpDecoderBlock2D"] * 3,
    }
    AutoencoderKL(block_out_channels=[8] * 3, norm_num_groups=4, **blocks).save_pretrained(tmp_path)
    files = {"vae": next(tmp_path.glob("*.safetensors")), "vae_config": tmp_path / "config.json"}
    run = training(dataset, files, generated=0.1)
    monkeypatch.setattr(AutoencoderKL, "encode", lambda *_: pytest.fail("encoded again"))
    run.run()
    assert run.diffusion.denoiser.unet.config.in_channels == 4
    assert run.diffusion.generate(run.encoder, *[torch.arange(2)] * 2).shape == (2, 1, 32, 64)


def test_an_interrupted_fit_continues_to_the_same_model(dataset):
    def interrupt(epoch):
        epochs.append(epoch.number)
        saved[epoch.fit] = {name: array.copy() for name, array in epoch.checkpoint.items()}
        if epoch.number == 2:
            raise KeyboardInterrupt

    method, epochs, saved = encoder(epochs=3, generated=0.2), [], {}
    trial = trial_of(method, dataset, checkpoints=saved, on_epoch=interrupt)
    with pytest.raises(KeyboardInterrupt):
        trial.fit()
    resumed, undisturbed = trial.fit(), trial_of(method, dataset).fit()
    assert epochs == [1, 2, 3]
    assert resumed.notes.curves == undisturbed.notes.curves
    np.testing.assert_equal(resumed.model, undisturbed.model)


def test_a_diverged_fit_fails_with_that_reason(dataset):
    with pytest.raises(FloatingPointError, match=r"diverged in epoch \d"):
        trial_of(encoder(learning_rate=1e4), dataset).fit()


def test_a_source_gives_its_backbone_but_not_its_writers(dataset):
    model = trial_of(encoder(epochs=1), dataset).fit().model
    source = nested(model, "encoder")
    started = training(dataset, source=model).encoder.state_dict()
    taken = {name.split(".")[0] for name in source if np.array_equal(source[name], started[name])}
    assert taken == {"backbone", "pools", "precision"}, "the last is decided alike, not copied"


@pytest.mark.parametrize(
    "change",
    [
        {"framing": "box", "pooling": "mean", "stages": [4], "handcrafted": [], "gallery": False},
        {"ink": "binary", "pooling": "deviation", "handcrafted": ["angles", "run_length"]},
        {"precision": "bfloat16", "text_condition": False, "refit": True},
    ],
)
def test_other_designs_learn_too(dataset, change):
    trial = trial_of(encoder(**change, epochs=4), dataset)
    assert np.mean(trial.test(trial.fit(), NO_WARP).ranking.ranks) < 4


@pytest.mark.parametrize(
    "backbone",
    ["mobilenetv2_100", "convnext_atto", "vit_tiny_patch16_224", "swin_tiny_patch4_window7_224"],
)
def test_convolutional_and_transformer_backbones_pool_their_channels(backbone):
    network = Encoder(encoder(backbone=backbone, precision="float32"), bins=0, writers=3)
    pooled = network.pool(torch.rand(2, 1, 32, 64))
    assert network.embed(pooled, torch.zeros(2, 0)).shape == (2, 256)
    pooled.sum().backward()
    assert all(each.grad is not None for each in network.pools.parameters())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"backbone": "resnet-18"}, "Did you mean 'resnet18'"),
        ({"backbone": "resnet18.a1_1k"}, r"Did you mean 'resnet18\.a1_in1k'"),
        ({"backbone": "inception_v3"}, "gives no features of a 32 x 64 image"),
        ({"stages": [9]}, "stages 0 to 4"),
        ({"generated": 1, "diffusion_weight": 0}, "needs the denoiser"),
        ({"generated": 1, "epochs": 1}, "must train first"),
        ({"vae": "/some/folder"}, "name on the hub"),
    ],
)
def test_what_cannot_be_built_is_refused(change, message):
    with pytest.raises(ValidationError, match=message):
        encoder(**change)


def test_pooling_gives_means_deviations_and_correlations():
    stage = torch.randn(1, 50, 4)
    channels = stage[0].numpy().T
    correlations = np.corrcoef(channels)[np.triu_indices(4, k=1)]
    expected = [*channels.mean(axis=1), *channels.std(axis=1), *correlations]
    np.testing.assert_allclose(Pool(4, "correlation")(stage)[0], expected, atol=1e-5)


def test_the_text_prior_leaves_a_sample_s_own_count_out():
    prior = losses.text_prior(torch.tensor([[1.0, 0, 0], [9, 8, 0]]), torch.tensor([0, 0])).softmax(
        1
    )
    np.testing.assert_allclose(prior, [[1 / 3] * 3, [0.5, 0.5, 0]], atol=0.01)


def test_the_contrastive_loss_equals_its_formula():
    embeddings, writers = torch.randn(6, 4), [0, 0, 0, 0, 1, 1]
    unit = embeddings / embeddings.norm(dim=1, keepdim=True)
    terms = []
    for i in range(6):
        closeness = {j: math.exp(unit[i] @ unit[j] / 0.1) for j in range(6) if j != i}
        shares = [
            closeness[j] / sum(closeness.values()) for j in closeness if writers[j] == writers[i]
        ]
        terms.append(-np.mean(np.log(shares)))
    loss = losses.contrastive_loss(embeddings, torch.tensor(writers))
    assert float(loss) == pytest.approx(np.mean(terms), rel=1e-4)
