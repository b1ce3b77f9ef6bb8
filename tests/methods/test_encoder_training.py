import math

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from tests.fitting import TINY_ENCODER, batch_of, trial_of
from writerid_bench.arrays import nested
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.methods.base import Fitting
from writerid_bench.methods.diffusion_encoder import losses
from writerid_bench.methods.diffusion_encoder import training as training_module
from writerid_bench.methods.diffusion_encoder.denoiser import Noising
from writerid_bench.methods.diffusion_encoder.encoder import Encoder, Pool
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.diffusion_encoder.training import EncoderTrainer


def encoder(**changes):
    return DiffusionEncoder(**TINY_ENCODER | changes)


def training(dataset, source=None, unlabelled=None, **changes):
    trial = trial_of(method := encoder(**changes, pretrained=False), dataset)
    shared = trial.shared[0] if trial.shared else {}
    train = trial.parts.labelled(trial.fold.train)
    return EncoderTrainer(
        method, Fitting(train, shared=shared, source=source or {}, unlabelled=unlabelled)
    )


def first_losses(run):
    indices = run.plan_epoch(0, 0)[0]
    return run.step_losses(*indices, *run.step_noise(*indices))


def test_the_denoising_loss_reaches_every_stage_without_the_style(dataset):
    run = training(dataset)
    run.styles = torch.Tensor.detach
    first_losses(run)["denoising_loss"][1].backward()
    convolutions = [each for each in run.encoder.backbone.parameters() if each.grad is not None]
    assert len(convolutions) == len(list(run.encoder.backbone.parameters()))
    assert convolutions[0].grad.abs().sum() > 0
    assert run.encoder.classify.weight.grad is None


@pytest.mark.parametrize(
    ("style_from", "used"), [("same_image", [0, 1, 2, 3]), ("other_word", [1, 0, 3, 2])]
)
def test_the_style_comes_from_the_target_or_from_its_partner(dataset, style_from, used):
    styles = training(dataset, style_from=style_from).styles(torch.arange(4.0)[:, None])
    assert styles.ravel().tolist() == used


def test_only_the_first_crops_are_noised_and_only_up_to_the_fraction():
    noising, ink = Noising(0.1, (1, 8, 8), torch.device("cpu")), torch.rand(300, 1, 8, 8)
    levels, noise = noising.draw(200)
    changed = (noising.applied_to_first(ink, levels, noise) != ink).flatten(1).any(dim=1)
    assert changed.tolist() == [True] * 200 + [False] * 100
    assert 90 < levels.max() < 100


def test_noise_alone_trains_no_decoder(dataset):
    noised, plain = (training(dataset, diffusion_weight=0, noise=each) for each in (0.5, None))
    assert list(noised.networks) == ["encoder"]
    assert not torch.equal(noised.run().classify.weight, plain.run().classify.weight)


def test_unlabelled_crops_replace_labelled_ones_and_reach_only_the_denoiser(dataset):
    images = batch_of(list(dataset.images)[:3])
    plain, run = training(dataset), training(dataset, unlabelled=images)
    assert all(len(extra) == 0 for _, extra in run.plan_epoch(0, 0)), "it was not asked for"

    run = EncoderTrainer(encoder(unlabelled=True), run.fitting)
    steps = run.plan_epoch(0, 0)
    assert [len(a) + len(b) for a, b in steps] == [len(a) for a, _ in plain.plan_epoch(0, 0)]
    assert {len(extra) for _, extra in steps} == {2}

    crops = torch.rand(2, 1, 32, 64, requires_grad=True)
    run._unlabelled.random = lambda _: crops
    run.encoder.backbone.eval()
    found = first_losses(run)
    for name, reached in (("loss", False), ("denoising_loss", True)):
        (gradient,) = torch.autograd.grad(found[name][1], crops, retain_graph=True)
        assert gradient.any() == reached


@pytest.mark.parametrize(("crops", "epochs"), [(10**6, 16), (1, 2), (5 * 48, 5)])
def test_the_default_epochs_follow_the_amount_of_data(dataset, crops, epochs, monkeypatch):
    size = training(dataset).data.epoch_size
    monkeypatch.setattr(training_module, "USUAL_CROPS", crops * size / 48)
    assert training(dataset, epochs=None).epochs == epochs


def test_the_default_has_its_diffusion_on():
    assert DiffusionEncoder().diffusion_weight > 0
    assert DiffusionEncoder().noise_fraction > 0
    assert DiffusionEncoder(diffusion_weight=0).noise_fraction == 0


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
    pooled = network.pool(network.maps(torch.rand(2, 1, 32, 64)))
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
        ({"noise": 0}, "needs noise"),
        ({"frozen": ["hinge"]}, "magnified"),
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
