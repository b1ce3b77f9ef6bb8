"""A second dataset to test on, and images without labels."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

from tests.fitting import fill, plan_of, trial_of
from writerid_bench.cli.app import app
from writerid_bench.data.synthetic import VOCABULARY, write_word
from writerid_bench.errors import InputError
from writerid_bench.evaluation.result_rows import result_rows, sample_rows
from writerid_bench.evaluation.selection import find_entry
from writerid_bench.inference.reloading import reload_benchmark
from writerid_bench.methods.pen_and_paper import PenAndPaper
from writerid_bench.reports.comparison import compare

SVM = [{"method": "style_svm", "styles": "none"}]


def scans(folder, seed, writers=8, pages=2):
    """Every such dataset has the same writer ids and paths."""
    for writer, page, word in np.ndindex(writers, pages, 3):
        (file := folder / f"w{writer}/{page}/{word}.png").parent.mkdir(parents=True, exist_ok=True)
        image = write_word(VOCABULARY[4 + word], seed=seed, writer=writer, page=page, sample=word)
        cv2.imwrite(str(file), image)
    return {"format": "folder", "path": str(folder), "pattern": r"(?P<writer>\w+)/(?P<page>\d)/"}


def save_again(file, copy):
    copy.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(copy), cv2.imread(str(file)), [cv2.IMWRITE_JPEG_QUALITY, 90])


@pytest.fixture
def ours(tmp_path):
    return scans(tmp_path / "ours", 1)


@pytest.fixture
def theirs(tmp_path):
    return scans(tmp_path / "theirs", 2)


def pixels(images):
    return [image.tobytes() for image in images]


def test_equal_ids_in_two_datasets_are_different_writers(workspace, ours, theirs):
    record = fill(workspace, dataset=ours, protocol={"test_dataset": theirs}, methods=SVM)
    assert (record.benchmark.writers, record.benchmark.left_out) == (16, {})
    (row,) = rows = result_rows(workspace)
    assert (row["n_test"], row["map"] > 0) == (48, True)
    for sample in sample_rows(workspace, rows):
        assert sample["sample"].startswith(f"{sample['writer']}/")
        assert Path(theirs["path"], sample["sample"]).is_file()

    benchmark = reload_benchmark(find_entry(workspace, "style_svm"))[1]
    (fold,), images = benchmark.split.folds, benchmark.dataset.images
    alone = [plan_of(workspace, dataset=each).benchmark.dataset for each in (ours, theirs)]
    assert pixels(images.take(fold.fitted)) == pixels(alone[0].images)
    assert pixels(images.take(fold.test)) == pixels(alone[1].images)
    exported, learnt = benchmark.training_data()
    assert (exported.samples, len(learnt)) == (alone[0].samples, 48)


def test_training_elsewhere_can_be_compared_with_training_at_home(workspace, ours, theirs):
    across = {"test_dataset": theirs, "folds": 2}
    fill(workspace, name="across", dataset=ours, protocol=across, methods=SVM)
    for name, seed in (("home", 0), ("other", 1)):
        protocol = {"split": "writer", "folds": 2, "seed": seed}
        fill(workspace, name=name, dataset=theirs, protocol=protocol, methods=SVM)
    a, b, c = (find_entry(workspace, f"{name}/style_svm") for name in ("across", "home", "other"))
    assert "trains on other data" in compare(a, b).notes[0]
    with pytest.raises(InputError, match="same data and folds"):
        compare(a, c)


def test_a_writer_of_both_datasets_is_not_trained_on(workspace, ours, theirs):
    save_again(Path(theirs["path"], "w5/0/2.png"), Path(ours["path"], "w3/1/again.jpg"))
    split = plan_of(workspace, dataset=ours, protocol={"test_dataset": theirs}).benchmark.split
    assert list(split.left_out) == ["train:w3"]
    assert (len(split.folds[0].fitted), len(split.folds[0].test)) == (42, 48)

    ours, theirs = ours | {"name": "archive"}, theirs | {"name": "archive"}
    two = {"test_dataset": theirs | {"writers": 2}}
    split = plan_of(workspace, dataset=ours, protocol=two).benchmark.split
    assert list(split.left_out) == ["train:w0", "train:w1"]
    with pytest.raises(InputError, match="the same archive writer is tested"):
        plan_of(workspace, dataset=ours, protocol={"test_dataset": theirs})


def test_what_does_not_fit_a_test_dataset_is_refused(workspace, ours, theirs):
    for keys, message in (
        ({"split": "page"}, "does not fit test_dataset"),
        ({"strangers": 2}, "does not fit test_dataset"),
        ({"test_dataset": theirs | {"binarise": True}}, "in both datasets or in neither"),
        ({"test_dataset": theirs | {"max_pages": 1}}, "two pages for each fold"),
        ({"folds": 5}, "Lower protocol.folds"),
        ({"test_dataset": theirs | {"path": workspace.root.parent}}, "inside the dataset"),
    ):
        with pytest.raises((InputError, ValidationError), match=message):
            plan_of(workspace, dataset=ours, protocol={"test_dataset": theirs} | keys)


def test_advice_does_not_seem_to_repeat_the_split_that_failed(workspace):
    with pytest.raises(InputError, match="fits this dataset, if you remove `folds`"):
        plan_of(workspace, protocol={"split": "writer", "folds": 2})


def test_data_check_describes_both_datasets(workspace, ours, theirs, tmp_path):
    protocol = {"test_dataset": theirs | {"path": "theirs", "writers": 4}, "shots": 2}
    sweep = tmp_path / "sweep.yaml"
    sweep.write_text(json.dumps({"dataset": ours, "protocol": protocol, "methods": SVM}))
    words = ["data", "check", str(sweep), "--workspace", str(workspace.root), "--format=json"]
    facts = json.loads(CliRunner().invoke(app, words).stdout)
    assert facts["split"]["folds"] == [
        {"train": 12, "validation": 12, "test": 24, "shared_pages": 0}
    ]


def offered(plan, number):
    """What a method is handed without labels in one fold."""
    handed = []

    class Spy(PenAndPaper):
        def fit(self, fitting):
            handed.append(fitting.unlabelled)
            return super().fit(fitting)

    benchmark = plan.benchmark
    trial_of(Spy(), benchmark.dataset, benchmark.split.folds[number]).fit()
    return handed[0] and pixels(handed[0])


def test_what_shots_leave_out_is_offered_without_labels_unless_its_page_is_held_out(workspace):
    whole, few = plan_of(workspace), plan_of(workspace, protocol={"shots": 2})
    rest = np.setdiff1d(*(plan.benchmark.split.folds[0].train for plan in (whole, few)))
    assert offered(few, 0) == pixels(few.benchmark.dataset.images.take(rest)) != []
    assert offered(whole, 0) is None
    assert offered(plan_of(workspace, protocol={"shots": 2, "split": "random"}), 0) is None


def test_a_folder_is_offered_but_for_copies_of_held_out_pages(workspace, tmp_path):
    ours, folder = scans(tmp_path / "ours", 1, writers=3, pages=3), tmp_path / "loose"
    scans(folder, 3, writers=1)
    (folder / "broken.png").write_text("not an image")
    save_again(Path(ours["path"], "w1/0/2.png"), folder / "again.jpg")
    plain, plan = (plan_of(workspace, dataset=ours, unlabelled=it) for it in (None, folder))
    benchmark = plan.benchmark
    assert benchmark.key == plain.benchmark.key
    assert pixels(plan.corpus.images) == pixels(plain.corpus.images)
    assert "8, of which 1 are unusable" in benchmark.notes()[0]
    row = [sample.name for sample in benchmark.dataset.samples].index("w1/0/2.png")
    expected = [6 + (row in fold.train) for fold in benchmark.split.folds]
    assert [len(offered(plan, number)) for number in range(3)] == expected
    assert set(expected) == {6, 7}

    (folder / "w0/0/0.png").unlink()
    plans = plain, plan, plan_of(workspace, dataset=ours, unlabelled=folder)
    assert len({each.requested()[0].key for each in plans}) == 3
    (empty := tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no usable image"):
        plan_of(workspace, dataset=ours, unlabelled=empty)
