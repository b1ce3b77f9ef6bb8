"""What a method hands back is checked within its trial."""

import enum
from contextlib import suppress

import numpy as np
import pytest
import torch
from mlflow.utils.validation import _validate_metric_name

from tests.fitting import trial_of
from writerid_bench.arrays import checked_arrays
from writerid_bench.errors import InputError
from writerid_bench.methods.base import Stage
from writerid_bench.methods.pen_and_paper import PenAndPaper
from writerid_bench.trials.fit import FitJournal
from writerid_bench.trials.stages import concatenated, describe

GREY = np.zeros((4, 4), np.uint8)
MISTAKE = TypeError, ValueError


@pytest.fixture
def journal():
    return FitJournal(0, None, lambda epoch: None)


@pytest.mark.parametrize(
    ("checkpoint", "message"),
    [
        (None, "dict of NumPy arrays, not NoneType"),
        ({"w": None}, "'w' is not one.*NoneType"),
        ({"w": {"nested": 1}}, "'w' is not one.*dict"),
        ({"w": torch.ones(1, requires_grad=True)}, "'w' is not one.*detach"),
        ({"w": torch.ones(1, dtype=torch.bfloat16)}, "'w' is not one.*BFloat16"),
        ({"w": [[1], [1, 2]]}, "'w' is not one"),
        ({"w": np.ones(1, complex)}, "complex128"),
        ({"w": np.array(["text"])}, "'w' is not one"),
        ({1: GREY}, "cannot name an array 1"),
        ({"\udc80": GREY}, "cannot name"),
        ({"__metadata__": GREY}, "cannot name"),
    ],
)
def test_a_bad_checkpoint_is_refused(journal, checkpoint, message):
    with pytest.raises(MISTAKE, match=f"checkpoint.*{message}"):
        journal.epoch(1, 2, {}, checkpoint)


@pytest.mark.parametrize("kind", [*"?bBhHiIlLqQefdg", ">f4"])
def test_whatever_passes_the_check_can_be_stored(workspace, kind):
    name = enum.StrEnum("Names", {"A": "a/b"}).A
    given = {name: np.ones((2, 3), kind).T, "": np.ones((), kind), "none": np.ones((0, 2), kind)}
    if np.dtype(kind).itemsize > 8:
        with pytest.raises(TypeError, match="up to 64 bits"):
            checked_arrays(given, "fit")
        return
    workspace.stages.put("key", checked := checked_arrays(given, "fit"))
    assert set(map(type, checked)) == {str}
    np.testing.assert_equal(workspace.stages.get("key"), checked)


@pytest.mark.parametrize(
    "name", ["loss@1", "", "/a", "a/", "a//b", "a/../b", ".", "a\n", "x" * 300, 3, None]
)
def test_a_curve_name_that_mlflow_would_reject_is_refused(journal, name):
    with pytest.raises(ValueError, match="a curve cannot be named"):
        journal.epoch(1, 2, {name: 1.0}, {})


def test_mlflow_takes_every_curve_name_that_passes(journal):
    for name in (a + b + c for a in "aé ./:@" for b in "a./" for c in ["", *"a./ "]):
        with suppress(ValueError):
            journal.epoch(1, 2, {name: torch.tensor(2.0)}, {})
    assert {"a/a", "éa", "a.a"} < journal.notes().curves.keys()
    for name, curve in journal.notes().curves.items():
        _validate_metric_name(f"epoch/{name}/fold_0")
        assert curve == {1: 2.0}


@pytest.mark.parametrize(
    ("number", "epochs", "values", "message"),
    [
        *((1, 2, {"loss": bad}, "'loss' needs one number") for bad in ("1", None, [1], GREY, 1j)),
        *((bad, 2, {}, "`number`") for bad in (0.5, "1", None, -1, 2**63)),
        (1, None, {}, "`epochs`"),
        (1, 2, [0.5], "dict of curve values"),
    ],
)
def test_a_bad_point_on_a_curve_is_refused(journal, number, epochs, values, message):
    with pytest.raises(MISTAKE, match=message):
        journal.epoch(number, epochs, values, {})


@pytest.mark.parametrize(
    ("name", "image"),
    [
        *((bad, GREY) for bad in ("a/b", "..", "../a", "a\\b", "", "a\0", "é" * 150, 1)),
        *(("a", bad) for bad in (None, GREY / 2, GREY[0], GREY[:0], np.dstack([GREY] * 2))),
    ],
)
def test_a_bad_picture_is_refused(journal, name, image):
    with pytest.raises(MISTAKE, match="picture"):
        journal.picture(name, image)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.ndarray.tolist, "score must give a NumPy array, not list"),
        (np.ravel, "a row for each image"),
        (np.transpose, "scores of shape"),
        (lambda scores: scores.astype(object), "score must give numeric"),
    ],
)
def test_bad_scores_are_refused(dataset, spoil, message):
    class Spoilt(PenAndPaper):
        def score(self, model, batch):
            return spoil(super().score(model, batch))

    with pytest.raises(MISTAKE, match=message):
        trial_of(Spoilt(), dataset).fit()


def filled(images, value):
    return {"x": np.full(len(images), value)}


def test_two_stages_cannot_share_an_output_name_unless_they_are_equal(dataset):
    class Two(PenAndPaper):
        second: int

        def image_stages(self):
            return [Stage(filled, {"value": value}) for value in (1, self.second)]

    assert list(describe(Two(second=1).image_stages(), dataset.images, {})) == ["x"]
    with pytest.raises(InputError, match=r"filled\(value=1\) and filled\(value=2\).*'x'"):
        describe(Two(second=2).image_stages(), dataset.images, {})


@pytest.mark.parametrize(
    "other", [{}, {"y": GREY}, {"x": GREY, "y": GREY}, {"x": GREY[:, :2]}, {"x": GREY / 2}]
)
def test_a_stage_s_chunks_must_agree(other):
    assert concatenated("f()", [{"x": GREY}, {"x": GREY[:1]}])["x"].shape == (5, 4)
    with pytest.raises(InputError, match=r"stage f\(\) gave 'x' as uint8 rows of shape \(4,\)"):
        concatenated("f()", [{"x": GREY}, other])
