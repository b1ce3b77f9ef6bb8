"""A model meets writers that it does not know: `identify`, `verify` and `embed`."""

import json
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from tests.fitting import TINY_ENCODER
from tests.inference.exporting import export, new_page
from writerid_bench import InputError, load_model
from writerid_bench.cli.embed import embed
from writerid_bench.cli.identify import identify
from writerid_bench.cli.verify import verify
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.data.samples import Sample
from writerid_bench.imaging.captures import NAMED_CAPTURES
from writerid_bench.inference.cross_validation import CrossValidation
from writerid_bench.inference.export import train_on
from writerid_bench.inference.variants import joined
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.texture import Texture
from writerid_bench.progress import Progress
from writerid_bench.tracking.pyfunc import _load_pyfunc
from writerid_bench.workspace.workspace import Workspace

KNOWN, WORDS = 15, 8


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("strangers")
    dataset = {"format": "synthetic", "writers": KNOWN, "pages": 3, "words": WORDS}
    methods = [{"method": "texture", "copies": 1}]
    return export(Workspace(root / "workspace"), root / "model", dataset=dataset, methods=methods)


@pytest.fixture(scope="module")
def model(folder):
    return load_model(folder)


def pages_of(writers, page=50):
    words, _ = new_page(writers, WORDS, page)
    return [joined(words[start : start + WORDS]) for start in range(0, len(words), WORDS)]


@pytest.fixture
def files(tmp_path):
    """Two pages by a known writer, and a blank one."""
    images = [pages_of(1, 50)[0], pages_of(1, 51)[0], np.full((60, 200), 240, np.uint8)]
    names = [str(tmp_path / f"{number}.png") for number in range(3)]
    assert all(map(cv2.imwrite, names, images))
    return names


def test_few_strangers_are_named_or_score_high_whatever_the_capture_and_amount(model):
    words = new_page(45, WORDS)[0][KNOWN * WORDS :: 3]
    photos = list(map(NAMED_CAPTURES["photo"].apply, words))
    for images in (words, photos, pages_of(45)[KNOWN:]):
        answers = model.identify(images)
        assert np.mean([each.writer is not None for each in answers]) <= 0.1
        assert np.mean([each.candidates[0].score > 0.9 for each in answers]) <= 0.04


def test_known_writers_are_named_and_the_rate_moves_the_threshold_alone(model):
    words, writers = new_page(KNOWN, WORDS)
    named = np.mean(np.array([each.writer for each in model.identify(words)]) == writers)
    promised = model.card.error_rates.identify["as scanned"].correctly_named
    assert 0.2 < promised.low < named < promised.high
    strict, loose = (model.identify(words, stranger_rate=rate) for rate in (0.001, 0.2))
    assert [each.candidates for each in strict] == [each.candidates for each in loose]
    assert sum(bool(each.writer) for each in strict) < sum(bool(each.writer) for each in loose)
    assert ("too few strangers" in strict[0].caveat, loose[0].caveat) == (True, None)
    for wrong in (0, 5, float("nan")):
        with pytest.raises(InputError, match=r"For 1%, give 0\.01"):
            model.identify(words, stranger_rate=wrong)


def test_an_image_with_far_more_writing_than_was_calibrated_gets_a_caveat(folder, tmp_path, capsys):
    images = [pages_of(1)[0], joined(new_page(1, 8 * WORDS)[0])]
    files = [str(tmp_path / name) for name in ("a.png", "b.png")]
    assert all(map(cv2.imwrite, files, images))
    identify(folder, files, "json", stranger_rate=0.2)
    printed = capsys.readouterr()
    usual, long = (answer["caveat"] for answer in json.loads(printed.out))
    assert usual is None
    assert "much more or less writing" in long
    assert f"b.png: {long}" in " ".join(printed.err.split())


def test_the_card_has_rates_for_each_kind_of_query(model):
    rates = model.card.error_rates
    assert {"as scanned", "other captures", "more writing"} <= set(rates.identify)
    for each in rates.identify.values():
        assert each.strangers_accepted.low <= each.strangers_accepted.share <= 0.05
    assert "strangers accepted" in rates.lines()[1]


def test_every_output_names_no_one_for_a_stranger(folder, model, tmp_path, capsys):
    page = max(pages_of(20)[KNOWN:], key=lambda page: model.identify(page)[0].stranger)
    cv2.imwrite(file := str(tmp_path / "stranger.png"), page)
    identify(folder, [file])
    assert "none of these" in capsys.readouterr().out
    identify(folder, [file], "json")
    (answer,) = json.loads(capsys.readouterr().out)
    assert (answer["writer"], answer["problem"], len(answer["candidates"])) == (None, None, 5)
    frame = pd.DataFrame({"image": [cv2.imencode(".png", page)[1].tobytes()]})
    row = _load_pyfunc(folder, {"method": "", "stranger_rate": 0.01}).predict(frame).iloc[0]
    assert (row.writer, row.stranger) == (None, answer["stranger"])


def test_verify_tells_new_writers_apart_within_its_bounds(model):
    first, second = (pages_of(KNOWN + 6, page)[KNOWN:] for page in (50, 51))
    same = list(map(model.verify, first, second))
    different = [model.verify(*pair) for pair in combinations(first, 2)]
    assert np.median([each.likelihood_ratio for each in same]) > 3
    assert np.median([each.likelihood_ratio for each in different]) < 1 / 2
    twice = model.verify(first[0], first[0])
    assert (twice.false_match_rate, twice.false_non_match_rate) == (0, 1)
    assert twice.likelihood_ratio == twice.bounds[1] < KNOWN + 2
    assert replace(model.verify(second[0], first[0]), images=same[0].images) == same[0]


def test_the_verify_command_answers_or_names_the_unusable_image(folder, files, tmp_path, capsys):
    verify(folder, *files[:2])
    assert "times as likely from one writer as from two" in capsys.readouterr().out
    verify(folder, *files[:2], "json")
    assert json.loads(capsys.readouterr().out)["likelihood_ratio"] > 1
    with pytest.raises(InputError, match=r"2\.png: blank image"):
        verify(folder, *files[1:])
    with pytest.raises(InputError, match="two images to compare, not 4"):
        verify(folder, files[0], str(tmp_path))


def test_embed_writes_a_row_for_each_image_and_replaces_only_its_own_file(folder, model, files):
    out = folder.parent / "new/vectors.parquet"
    with pytest.raises(InputError, match="No answer for 1 of 3"):
        embed(folder, files, out)
    rows = pd.read_parquet(out)
    assert (list(rows.image), list(rows.embedding.isna())) == (files, [False, False, True])
    np.testing.assert_allclose(rows.embedding[1], model.embed(files[1])[0].embedding, atol=1e-5)
    embed(folder, files[:2], out)
    pq.write_table(pq.read_table(out).slice(1), out)
    for taken in (out, folder / "model.json", folder, out / "below"):
        with pytest.raises(InputError, match="hange --out"):
            embed(folder, files[:2], taken)


@pytest.mark.parametrize(
    ("writers", "pages", "words", "caveats"),
    [
        (2, 2, 2, ["cannot turn a stranger down", "cannot `verify`"]),
        (4, 1, 4, ["training pages", "cannot `verify`", "too few to measure"]),
        (4, 2, 1, ["too few to measure"]),
    ],
)
def test_a_small_collection_exports_and_says_what_it_could_not_measure(
    writers, pages, words, caveats, tmp_path
):
    dataset = load_dataset(Synthetic(writers=writers, pages=pages, words=words), tmp_path)
    model = train_on(Texture(), dataset, np.arange(len(dataset.samples)), Progress())
    said = model.card.error_rates.caveats
    assert len(said) == len(caveats)
    assert all(part in sentence for part, sentence in zip(caveats, said, strict=True))
    assert model.identify(new_page(1, 1)[0])[0].caveat


@pytest.mark.parametrize(
    ("network", "writers", "each", "fits"),
    [(False, 5, 4, 5), (False, 200, 250, 2), (True, 5, 4, 3), (True, 50, 4, 1)],
)
def test_the_number_of_fits_is_bounded_and_no_fit_sees_its_strangers(network, writers, each, fits):
    samples = [Sample(f"{w}/{n}", str(w), str(n % 2)) for w in range(writers) for n in range(each)]
    plan = CrossValidation.of(samples, DiffusionEncoder(**TINY_ENCODER) if network else Texture())
    assert len(plan.folds) == fits
    for fold in plan.folds:
        trained, tested, strangers = (
            set(x // each) for x in (fold.train, fold.validation, fold.test)
        )
        assert (tested <= trained, trained & strangers) == (True, set())
        assert len(strangers) == writers // 5
