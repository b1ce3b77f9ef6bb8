from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from pydantic import ValidationError

from writerid_bench.data.samples import Sample
from writerid_bench.errors import InputError
from writerid_bench.keys import key_of
from writerid_bench.protocols.protocol import Protocol, make_split

SAMPLES = [
    Sample(f"{writer}/{page}-{word}.png", f"w{writer:02}", f"p{page}", f"word{word}")
    for writer, page, word in product(range(12), range(3), range(4))
]


def writers(rows, samples=SAMPLES):
    return {samples[row].writer for row in rows}


def listed(*others):
    """Return a given split that tests each writer's last page, and holds these other writers."""
    own = [replace(s, parts=("test" if s.page == "p2" else "train",)) for s in SAMPLES]
    return own + [Sample(f"x{n}.png", w, f"x{n}", None, ("test",)) for n, w in enumerate(others)]


@pytest.mark.parametrize("split", ["page", "random", "open_vocabulary", "closed_vocabulary"])
@pytest.mark.parametrize(("wanted", "count"), [(0.5, 6), (4, 4)])
def test_strangers_are_never_fitted_and_differ_between_validation_and_test(split, wanted, count):
    made = make_split(SAMPLES, Protocol(split=split, folds=3, strangers=wanted))
    for fold in made.folds:
        validated, tested = writers(fold.strangers.validation), writers(fold.strangers.test)
        assert validated
        assert tested
        assert not validated & tested
        assert len(validated | tested) == count
        assert writers(fold.fitted) == writers(range(len(SAMPLES))) - validated - tested
        assert writers(fold.test) <= writers(fold.train)
    tested = np.concatenate([fold.with_strangers("test") for fold in made.folds])
    assert sorted(tested) == list(range(len(SAMPLES)))
    assert made.strangers == 12 * count


def test_a_closed_set_fold_keeps_its_key_and_strangers_change_it():
    fold = make_split(SAMPLES, Protocol(strangers=4)).folds[0]
    closed = key_of(fold.train.tolist(), fold.validation.tolist(), fold.test.tolist())
    assert replace(fold, strangers=None).key == closed != fold.key


def test_unknown_writers_are_strangers_and_cost_the_given_split_nothing():
    samples = listed("unknown", "Unknown")
    split = make_split(samples, Protocol(split="given"))
    (closed,) = make_split(listed(), Protocol(split="given")).folds
    (fold,) = split.folds
    assert replace(fold, strangers=None).key == closed.key
    assert fold.strangers.test.tolist() == split.unknown == [144, 145]
    assert fold.strangers.borrowed
    borrowed = writers(fold.strangers.validation)
    assert len(borrowed) == 3
    assert {*fold.strangers.validation} == {r for r in fold.fitted if SAMPLES[r].writer in borrowed}


@pytest.mark.parametrize("split", ["page", "writer"])
def test_other_splits_do_not_take_unknown_for_one_writer(split):
    made = make_split(listed("unknown", "unknown"), Protocol(split=split))
    assert (list(made.left_out), made.unknown, made.strangers) == (["unknown"], [144, 145], 0)
    closed = make_split(SAMPLES, Protocol(split=split))
    assert [fold.key for fold in made.folds] == [fold.key for fold in closed.folds]


def test_a_writer_called_unknown_who_is_trained_on_is_a_writer():
    samples = [replace(s, writer="unknown") if s.writer == "w00" else s for s in listed()]
    split = make_split(samples, Protocol(split="given"))
    assert (split.strangers, split.unknown, split.left_out) == (0, [], {})


def test_untrained_writers_are_strangers_only_on_request():
    samples = [*listed("visitor"), Sample("guest.png", "guest", "g", None, ("validation",))]
    closed = make_split(samples, Protocol(split="given"))
    assert (closed.strangers, list(closed.left_out)) == (0, ["guest", "visitor"])
    split = make_split(samples, Protocol(split="given", strangers="untrained"))
    strangers = split.folds[0].strangers
    assert (strangers.test.tolist(), strangers.validation.tolist()) == ([144], [145])
    assert (strangers.borrowed, split.left_out) == (False, {})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"split": "page", "strangers": 11}, "2 must stay known"),
        ({"split": "page", "strangers": 2}, "each of the 3 folds needs one"),
        ({"split": "page", "strangers": 0.01}, "holds out 0 of"),
        ({"split": "given", "strangers": 4}, "strangers: untrained"),
        ({"split": "given", "strangers": "untrained"}, "tests only the former"),
    ],
)
def test_strangers_that_do_not_fit_the_data_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        make_split(listed(), Protocol(**keys))


@pytest.mark.parametrize(
    "keys",
    [
        *({"strangers": it} for it in (0, 1, 1.0, 2.5, -3, True, "some", [], float("nan"))),
        {"strangers": "untrained"},
        {"strangers": 4, "split": "writer"},
    ],
)
def test_meaningless_strangers_are_refused(keys):
    with pytest.raises(ValidationError):
        Protocol(**keys)
