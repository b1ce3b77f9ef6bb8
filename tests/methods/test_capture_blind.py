from dataclasses import replace

import cv2
import numpy as np
import PIL.Image
import pytest
import torch

from tests.fitting import TINY_ENCODER, plan_of, trial_of
from tests.inference.exporting import export, new_page
from tests.pages import write_line, write_page
from writerid_bench import load_model
from writerid_bench.data.image_store import ImagesInMemory
from writerid_bench.features.texture import describe_texture
from writerid_bench.imaging.captures import NAMED_CAPTURES
from writerid_bench.imaging.conditions import Condition
from writerid_bench.imaging.ink import scaled
from writerid_bench.imaging.normalisation import normalise, training_copies
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.inference.model_card import stored_method
from writerid_bench.methods.base import Batch, Fitting, Stage
from writerid_bench.methods.capture_blind import scaled_for
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.probe.method import Probe
from writerid_bench.methods.registry import METHODS
from writerid_bench.methods.texture import Texture
from writerid_bench.planning.pending_work import pending_work_of
from writerid_bench.trials.stages import describe
from writerid_bench.workspace.workspace import Workspace

BLIND = ["texture", "probe", "fusion", "diffusion_encoder"]


@pytest.mark.parametrize("kind", [Texture, lambda **p: Probe(backbone="test_resnet", **p)])
def test_the_default_keeps_its_accuracy_under_other_captures(kind, dataset):
    conditions = [Condition(capture=NAMED_CAPTURES[n]) for n in ("600dpi", "bilevel", "negative")]

    def top1(method):
        trial = trial_of(method, dataset, warps=conditions)
        fit = trial.fit()
        return [np.mean(trial.test(fit, w).ranking.ranks == 1) for w in (NO_WARP, *conditions)]

    (scanned, *blind), (_, *raw) = top1(kind(copies=3)), top1(kind(normalise=False))
    assert min(blind) > scanned - 0.2
    assert np.mean(blind) > np.mean(raw) + 0.2


def test_only_the_published_methods_and_the_control_see_raw_images():
    assert {name for name, kind in METHODS.items() if "normalise" in kind.model_fields} == {*BLIND}


@pytest.mark.parametrize("name", BLIND)
def test_parameters_that_were_stored_without_normalise_mean_raw_images(name):
    assert METHODS[name]().normalise
    stages = stored_method(name, {}, None, None).image_stages()
    assert not any(stage.normalise or stage.copies for stage in stages)


@pytest.mark.parametrize(
    ("samples", "copies"), [(10, 16), (300, 2), (620, 1), (2000, 0.375), (100_000, 0.125)]
)
def test_writers_with_few_samples_get_more_copies(samples, copies):
    assert Texture().sized(samples, writers=10).copies == copies
    assert Texture(copies=0).sized(samples, writers=10).copies == 0


def test_a_share_of_the_samples_get_the_copies_that_all_would_in_any_chunk(dataset):
    def copies(share, rows):
        return describe(Texture(copies=share).image_stages()[1:], dataset.images.take(rows), {})

    whole, some = copies(1, np.arange(60)), copies(0.25, np.arange(60))
    copied = some["texture copied"]
    assert 5 < copied.sum() < 25
    assert np.array_equal(some["texture copies"], whole["texture copies"] * copied[:, None, None])
    for row in (copied.argmin(), copied.argmax()):
        for name, alone in copies(0.25, np.array([row])).items():
            assert np.array_equal(alone[0], some[name][row])


@pytest.mark.parametrize("kind", [Texture, lambda **p: DiffusionEncoder(**TINY_ENCODER | p)])
def test_a_method_fits_with_a_share_of_copies(kind, dataset):
    frozen = {} if kind is Texture else {"frozen": ["texture"]}
    trial = trial_of(kind(copies=0.25, **frozen), dataset)
    assert np.mean(trial.test(trial.fit(), NO_WARP).ranking.ranks == 1) > 0.7


def test_a_user_s_stage_gets_a_copy_of_every_sample_whatever_the_share():
    _, copies = Texture(copies=0.25).with_copies([Stage(describe_texture, {})])
    assert copies.copies == 1


def test_parts_with_different_shares_keep_their_own(dataset):
    parts = Texture(copies=0.5), Probe(copies=0.25, backbone="test_resnet", pretrained=False)
    stages = [part.image_stages()[1] for part in parts]
    described = describe(stages, dataset.images.take(np.arange(24)), {})
    more, fewer = (rows.sum() for name, rows in described.items() if name.endswith(" copied"))
    assert more > fewer > 0


def test_more_than_one_copy_must_be_a_whole_number():
    with pytest.raises(ValueError, match="a whole number, or a share below 1"):
        Texture(copies=1.5)


def test_no_copies_are_made_under_a_test_condition(workspace):
    plan = plan_of(workspace, methods=[{"method": "texture"}], test_conditions=["bilevel"])
    jobs = pending_work_of(plan, workspace).image_stages.values()
    assert [job.warp for job in jobs if job.stage.copies] == [NO_WARP]


def test_copies_take_the_place_of_some_of_the_encoder_s_crops_in_an_epoch(dataset):
    def epoch(copies):
        method = DiffusionEncoder(**TINY_ENCODER, copies=copies)
        trial = trial_of(method, dataset)
        train = trial.parts.labelled(trial.fold.train, np.unique(trial.parts.corpus.writers))
        data = method.trainer(Fitting(train)).data
        return data.crops.samples[torch.cat(data.batches(np.random.default_rng(0)))]

    assert len(epoch(1)) == pytest.approx(len(epoch(0)), rel=0.1)
    assert 0.3 < np.mean(epoch(1) % 2) < 0.7


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    root, methods = tmp_path_factory.mktemp("blind"), [{"method": "texture"}]
    return load_model(export(Workspace(root / "workspace"), root / "model", methods=methods))


def test_identify_reads_resolution_tags_and_normalises_as_the_sweep_did(model, tmp_path):
    images, writers = new_page(words=4)
    files = [tmp_path / f"{number}.png" for number in range(len(images))]
    for file, image in zip(files, images, strict=True):
        negative = 255 - cv2.resize(image, None, fx=1.5, fy=1.5, interpolation=cv2.INTER_CUBIC)
        PIL.Image.fromarray(negative).save(file, dpi=(450, 450))

    def top1(given):
        return np.mean([a.candidates[0].writer for a in model.identify(given)] == np.array(writers))

    assert top1(images) > 0.7
    assert top1(files) > top1(images) - 0.15


def test_a_model_is_seldom_sure_and_wrong_under_other_captures(model):
    images, writers = new_page()
    captured = [NAMED_CAPTURES[n].apply(i) for n in ("bilevel", "photo", "blur") for i in images]
    best = [answer.candidates[0] for answer in model.identify(captured)]
    wrong = np.array([each.writer for each in best]) != writers * 3
    assert np.mean(wrong & (np.array([each.score for each in best]) > 0.9)) <= 0.01


def test_a_model_of_lines_scales_a_word_by_its_own_size(dataset):
    lines, pages = (ImagesInMemory.of([write()]) for write in (write_line, write_page))
    word = next(iter(dataset.images))
    for images, expected in ((dataset.images, True), (lines, "by_writing"), (pages, "by_writing")):
        assert scaled_for(Texture(), images).normalise == expected
        assert scaled_for(Texture(normalise=False), images).normalise is False

    def widths(setting):
        (stage,) = Texture(normalise=setting, copies=0).image_stages()
        words = Batch(ImagesInMemory.of([word, scaled(word, 1.3, 1.3)]))
        return replace(stage, function=image_widths).run({}, words)["widths"]

    assert np.divide(*widths(True)) == pytest.approx(1 / 1.3, rel=0.05)
    assert np.divide(*widths("by_writing")) == pytest.approx(1, rel=0.08)


def image_widths(images):
    return {"widths": np.array([image.shape[1] for image in images])}


def test_two_in_five_copies_of_a_line_are_its_words_and_none_of_a_page():
    def copies(image, by_writing):
        return list(training_copies(image, 5, by_writing=by_writing))

    word = np.full((60, 160), 255, np.uint8)
    word[10:50, 30:130] = np.tile(np.repeat([0, 255], [4, 16]), 5)
    marks = [
        cv2.connectedComponents((each < 128).view(np.uint8))[0] - 1
        for each in copies(np.tile(word, 9), by_writing=True)
    ]
    assert marks[:2] == [5, 5]
    assert [count >= 10 for count in marks[2:]] == [True] * 3
    np.testing.assert_equal(*(copies(normalise(write_page()), each) for each in (True, False)))
