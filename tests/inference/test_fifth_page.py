"""A model of four pages per writer meets their fifth, in a process of its own."""

import json

import cv2
import numpy as np
import pytest

from tests.end_to_end.program import Study
from tests.fitting import fill, trial_of
from tests.inference.exporting import export
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.filters import on_first_pages
from writerid_bench.data.readers.iam import Iam
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.evaluation.metrics import accuracy
from writerid_bench.evaluation.selection import find_entry
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.methods.registry import METHODS
from writerid_bench.protocols.fold import Fold
from writerid_bench.trials.fit import Fit
from writerid_bench.workspace.workspace import Workspace


def check(folder, method, four, five, files):
    """`four` is the benchmark's dataset, `five` has a page more, and `files` are that page's."""
    study, sweep = Study(folder), {"dataset": four, "methods": [method]}
    fill(workspace := Workspace(study.workspace), **sweep)
    found = find_entry(workspace, method["method"])
    benchmark = accuracy(found.board.of_entry(found.entry, 0).results).top1
    export(workspace, folder / "model", **sweep)
    writers = {str(files[s.name]): s.writer for s in five.samples if s.name in files}
    answers = json.loads(study.call("identify", "model", *writers, "--format", "json")[0])
    # Every writer is known, so the scores are taken on that condition.
    claimed = np.array(
        [each["candidates"][0]["score"] / (1 - each["stranger"]) for each in answers]
    )
    right = np.array(
        [each["candidates"][0]["writer"] == writers[each["image"]] for each in answers]
    )
    tenths = np.array_split(claimed.argsort(), 10)
    error = sum(abs(claimed[each].sum() - right[each].sum()) for each in tenths) / len(right)

    fifth = np.array([sample.name in files for sample in five.samples])
    fold = Fold(np.flatnonzero(~fifth), np.flatnonzero(fifth)[:0], np.flatnonzero(fifth))
    params = found.recommended().params
    trial = trial_of(METHODS[method["method"]](**params), five, fold)
    scored = trial.test(Fit(trial.fit_once(1)[0], None, None), NO_WARP)
    as_a_fold = np.mean(scored.ranking.ranks == 1)
    print(
        f"benchmark {benchmark:.2%}; the same pages as a fold {as_a_fold:.2%}; "
        f"identify on {len(right)} images {right.mean():.2%}; "
        f"mean score {claimed.mean():.2%}; calibration error {error:.2%}"
    )
    assert right.mean() == pytest.approx(as_a_fold, abs=0.005)
    # The model has a page more than the benchmark's fits had, so it may be better.
    assert right.mean() > benchmark - 0.02
    assert claimed.mean() == pytest.approx(right.mean(), abs=0.06)


def test_on_synthetic_pages(tmp_path):
    four = {"format": "synthetic", "writers": 12, "pages": 4, "words": 16}
    five, files = load_dataset(Synthetic(**four | {"pages": 5}), tmp_path), {}
    for number, (sample, image) in enumerate(zip(five.samples, five.images, strict=True)):
        if sample.page.endswith("-4"):
            cv2.imwrite(str(files.setdefault(sample.name, tmp_path / f"{number}.png")), image)
    check(tmp_path, {"method": "style_svm", "styles": "none"}, four, five, files)


@pytest.mark.parametrize("method", ["style_svm", "texture"])
def test_on_iam_sentences(method, real_data, tmp_path):
    reader = Iam(path=real_data / "iam50", unit="sentences")
    five = load_dataset(reader, tmp_path)
    four = {sample.name for sample in on_first_pages(five.samples, 4)}
    files = {s.name: reader.path / s.found_at for s in five.samples if s.name not in four}
    check(tmp_path, {"method": method}, reader.model_dump() | {"max_pages": 4}, five, files)
