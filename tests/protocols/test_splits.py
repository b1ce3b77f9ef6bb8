import re
from collections import Counter
from dataclasses import replace
from itertools import product
from typing import get_args

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from writerid_bench.data.samples import Sample
from writerid_bench.errors import InputError
from writerid_bench.protocols.fold_assignment import FOLD_ASSIGNERS
from writerid_bench.protocols.protocol import Protocol, SplitName, make_split


def samples_of(labels):
    return [Sample(f"{n:04}", f"w{w}", f"{w}-{p}", f"t{t}") for n, (w, p, t) in enumerate(labels)]


def grid(writers=6, pages=5, words=6):
    return samples_of(product(range(writers), range(pages), range(words)))


def values(samples, rows, *fields):
    return {tuple(getattr(samples[row], field) for field in fields) for row in rows}


ragged = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(0, 5)), min_size=30, max_size=80
).map(samples_of)
crowd = st.lists(
    st.tuples(st.integers(0, 11), st.integers(0, 2), st.integers(0, 3)), min_size=120, max_size=160
).map(samples_of)
TWO_FOLDS = [
    ("train", "test"),
    ("test", "train"),
    ("train", "train"),
    ("train", None),
    (None, None),
]


@pytest.mark.parametrize("name", FOLD_ASSIGNERS)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(samples=ragged, folds=st.integers(2, 3))
def test_parts_are_disjoint_in_what_they_claim(name, samples, folds):
    try:
        split = make_split(samples, Protocol(split=name, folds=folds))
    except InputError:
        assume(False)
    tested = np.concatenate([fold.test for fold in split.folds])
    assert len(set(tested)) == len(tested)
    for fold in split.folds:
        fitted = [*fold.train, *fold.validation]
        assert len({*fitted, *fold.test}) == len(fitted) + len(fold.test)
        trained = values(samples, fold.train, "writer")
        assert values(samples, fold.test, "writer") <= trained
        counts = Counter(samples[row].writer for row in fitted)
        sparing = {(each,) for each in counts if counts[each] > 1 and each not in split.enrolled}
        assert sparing == values(samples, fold.validation, "writer") <= trained
        if name == "page":
            assert values(samples, fold.test, "page").isdisjoint(values(samples, fitted, "page"))
        if name == "open_vocabulary":
            assert values(samples, fold.test, "text").isdisjoint(values(samples, fitted, "text"))


@pytest.mark.parametrize("name", get_args(SplitName))
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(samples=crowd, order=st.randoms())
def test_every_split_keeps_its_promises_whatever_the_files_order_and_format(name, samples, order):
    def parts(samples):
        split = make_split(samples, Protocol(split=name, folds=2))
        stems = [sample.name[:4] for sample in samples]
        folds = [(fold.train, fold.validation, fold.test) for fold in split.folds]
        return split, [[{stems[row] for row in rows} for rows in fold] for fold in folds]

    samples = [
        replace(s, name=f"{s.name}.png", parts=order.choice(TWO_FOLDS) if name == "given" else ())
        for s in samples
    ]
    try:
        split, folds = parts(samples)
    except InputError:
        assume(False)
    assert folds[0][2].isdisjoint(folds[1][2])
    for fold, (train, validation, test) in zip(split.folds, folds, strict=True):
        assert len(train | validation | test) == len(train) + len(validation) + len(test)
        trained, validated, tested = (
            values(samples, rows, "writer") for rows in (fold.train, fold.validation, fold.test)
        )
        # Only writers with a single training sample have none to spare.
        assert validated or len(trained) == len(fold.train)
        if name == "writer":
            assert len(trained | validated | tested) == len(trained) + len(validated) + len(tested)
        else:
            assert tested | validated <= trained
    used = set().union(*folds[0], *folds[1]) | {each.path[:4] for each in split.skipped}
    assert all(s.name[:4] in used or s.writer in split.left_out for s in samples)

    others = [replace(sample, name=sample.name.replace("png", "TIF")) for sample in samples]
    assert parts(order.sample(others, len(others)))[1] == folds


@pytest.mark.parametrize("name", FOLD_ASSIGNERS)
def test_every_sample_is_tested_once_whatever_the_file_order(name):
    def names(samples):
        folds = make_split(samples, Protocol(split=name)).folds
        return [
            [values(samples, rows, "name") for rows in (fold.train, fold.validation, fold.test)]
            for fold in folds
        ]

    assert names(grid()) == names(grid()[::-1])
    assert sum(len(test) for _, _, test in names(grid())) == len(grid())


def test_closed_vocabulary_tests_and_validates_only_words_that_the_writer_trained():
    samples = [*grid(), Sample("once", "w0", "0-0", "unique")]
    for fold in make_split(samples, Protocol(split="closed_vocabulary")).folds:
        trained = values(samples, fold.train, "writer", "text")
        assert values(samples, [*fold.test, *fold.validation], "writer", "text") < trained


@pytest.mark.parametrize(
    ("name", "pages", "fields"),
    [("page", 5, ["page"]), ("page", 2, ["writer", "text"]), ("open_vocabulary", 5, ["text"])],
)
def test_validation_is_held_out_by_the_coarsest_grouping_there_is(name, pages, fields):
    samples = grid(pages=pages)
    for fold in make_split(samples, Protocol(split=name)).folds:
        held = values(samples, fold.validation, *fields)
        assert held.isdisjoint(values(samples, fold.train, *fields))


def test_pages_are_dealt_from_an_offset_per_writer():
    samples = grid(writers=20)
    fold = make_split(samples, Protocol(folds=4)).folds[0]
    assert len({page[-1] for (page,) in values(samples, fold.test, "page")}) == 5


def test_a_writer_with_one_page_is_enrolled_and_listed():
    samples = [*grid(pages=3), *(Sample(f"lone{n}", "few", "only", f"t{n}") for n in range(4))]
    split = make_split(samples, Protocol())
    assert (split.name, len(split.folds), split.enrolled) == ("page", 3, ["few"])
    assert split.notes()[0].endswith("enrolled as distractors and never tested: 1: few")
    for fold, alone in zip(split.folds, make_split(grid(pages=3), Protocol()).folds, strict=True):
        assert fold.key == replace(alone, train=np.r_[alone.train, 108:112]).key


def test_distractors_may_outnumber_the_tested_writers():
    samples = samples_of([*product(range(2), range(3), [0]), *product(range(2, 20), [0], [0])])
    split = make_split(samples, Protocol())
    assert (len(split.folds), len(split.enrolled), split.left_out) == (3, 18, {})


def test_a_writer_with_fewer_pages_than_folds_is_tested_on_each():
    samples = [*grid(), *(Sample(page, "few", page) for page in "ab")]
    tests = [set(fold.test) & {180, 181} for fold in make_split(samples, Protocol()).folds]
    assert sorted(map(len, tests)) == [0, 0, 0, 1, 1]


def test_a_writer_who_cannot_be_trained_on_in_a_fold_is_left_out_and_listed():
    samples = [*grid(), Sample("lone", "few", "only", "t0")]
    assert list(make_split(samples, Protocol(split="open_vocabulary")).left_out) == ["few"]


@pytest.mark.parametrize("labels", ["page", "none", "given"])
@pytest.mark.parametrize("writers", [2, 8])
def test_two_pages_a_writer_train_on_one_and_test_the_other(writers, labels):
    samples = grid(writers, 2, 1)
    if labels != "page":
        parts = [("train",), ("test",)] if labels == "given" else [(), ()]
        samples = [replace(s, page=None, parts=parts[n % 2]) for n, s in enumerate(samples)]
    split = make_split(samples, Protocol())
    assert len(split.folds) == split.unvalidated == (1 if labels == "given" else 2)
    for fold in split.folds:
        assert len(values(samples, fold.train, "writer")) == len(fold.train) == writers
        assert len(values(samples, fold.test, "writer")) == len(fold.test) == writers
    assert "no validation" in split.notes()[0]


def test_those_who_can_spare_a_page_are_validated():
    samples = samples_of([*product(range(4), range(2), [0]), *product([4], range(4), [0])])
    for fold in make_split(samples, Protocol()).folds:
        assert values(samples, fold.validation, "writer") == {("w4",)}


def test_a_split_says_whether_pages_are_shared():
    unpaged = [Sample(sample.name, sample.writer) for sample in grid()]
    assert make_split(grid(), Protocol()).pages == "pages apart"
    assert make_split(grid(), Protocol(split="random")).pages == "pages shared"
    assert make_split(unpaged, Protocol()).pages == "pages unknown"


@pytest.mark.parametrize(
    ("samples", "protocol", "message"),
    [
        (grid(pages=2), Protocol(folds=5), r"needs 5 pages.*these have 2\. `.*split: page}` fits"),
        (grid(4, 1, 1), Protocol(), r"needs 2 pages.*these have 1\..*Add handwriting"),
        (grid(4, 2, 1)[::2] + grid(1, 2, 1)[1:], Protocol(), "does not suit 3 of the 4 writers"),
        (grid(4, 3, 1), Protocol(folds=4), r"needs 4 pages.*these have 3\..*split: page}` fits"),
        (grid(4, 1, 1), Protocol(split="random"), "needs 2 samples.*these have 1"),
        (grid(pages=1), Protocol(), r"needs 2 pages.*these have 1\. `.*split: random}` fits"),
        (grid(pages=1), Protocol(split="closed_vocabulary"), "written a word twice"),
        (
            grid(words=3),
            Protocol(split="open_vocabulary", folds=5),
            "only 3 of.*5 folds.*vocabulary}` fits",
        ),
        (grid(writers=1), Protocol(), "only one writer was found: w0"),
        ([Sample("a", "w"), Sample("b", "v")], Protocol(split="page"), "needs each sample's page"),
        ([*grid(), Sample("blank", "w0")], Protocol(), "does not give for blank"),
        (grid(writers=3), Protocol(split="writer"), "needs 6 writers with two pages"),
        (grid(writers=5), Protocol(split="writer"), "needs 6 writers with two pages"),
        (grid(writers=7), Protocol(split="writer", folds=2), "needs 8 writers.*writer}` fits"),
        (grid(), Protocol(split="given"), "no train and test lists"),
    ],
)
def test_a_split_that_the_data_cannot_supply_is_refused(samples, protocol, message):
    with pytest.raises(InputError, match=message):
        make_split(samples, protocol)


@settings(deadline=None)
@given(st.tuples(*[st.integers(2, 7)] + [st.integers(1, 4)] * 2), st.sampled_from([None, 2, 3, 9]))
def test_the_protocol_that_a_refusal_suggests_works(sizes, folds):
    for name in [*FOLD_ASSIGNERS, "writer"]:
        try:
            make_split(grid(*sizes), Protocol(split=name, folds=folds))
        except InputError as error:
            refusal = str(error)
        else:
            continue
        if step := re.search(r"split: (\w+)(?:, folds: (\d))?}", refusal):
            assert make_split(grid(*sizes), Protocol(split=step[1], folds=step[2])).folds
        else:
            assert "Add handwriting" in refusal


def test_the_default_has_no_more_folds_than_the_data_fills():
    assert len(make_split(grid(words=3), Protocol(split="open_vocabulary")).folds) == 3


def test_shots_limit_training_alone_and_cover_each_word_first():
    samples = grid()
    full, few, more = (
        make_split(samples, Protocol(split="closed_vocabulary", shots=shots)).folds[0]
        for shots in (None, 6, 9)
    )
    assert set(Counter(samples[row].writer for row in more.train).values()) == {9}
    assert len(values(samples, few.train, "writer", "text")) == len(few.train) == 36
    assert set(few.train) < set(more.train) < set(full.train)
    assert np.array_equal(few.test, full.test)
    assert np.array_equal(few.validation, full.validation)
