from dataclasses import replace
from itertools import product

import pytest

from writerid_bench.data.readers.own import Folder
from writerid_bench.data.samples import Sample
from writerid_bench.errors import InputError
from writerid_bench.protocols.protocol import Protocol, make_split

GIVEN = Protocol(split="given")


def listed(part_of, writers=8):
    return [
        Sample(f"{w}/{p}/{n}.png", f"w{w}", str(p), f"t{n}", part_of(w, p, n))
        for w, p, n in product(range(writers), range(4), range(3))
    ]


def by_page(writer, page, number):
    return ("test" if page == 0 else "train",)


def test_validation_is_carved_as_the_lists_hold_out_their_test():
    samples = listed(by_page)
    split = make_split(samples, GIVEN)
    ((train, validation),) = [
        [
            {(samples[row].writer, samples[row].page) for row in rows}
            for rows in (f.train, f.validation)
        ]
        for f in split.folds
    ]
    assert (split.pages, len(train), len(validation)) == ("pages apart", 16, 8)


def test_a_listed_validation_part_is_kept_and_shared_pages_are_named():
    split = make_split(listed(lambda w, p, n: (("train", "validation", "test")[n],)), GIVEN)
    assert split.folds[0].validation.tolist() == list(range(1, 96, 3))
    assert split.pages == "pages shared"


def test_lists_are_the_default_where_pages_are_unknown():
    samples = [replace(sample, page=None) for sample in listed(by_page)]
    assert make_split(samples, Protocol()).name == "given"


def test_the_default_says_when_it_passes_over_the_lists():
    assert make_split(listed(by_page), Protocol()).lists_unused
    assert not make_split(listed(by_page), Protocol(split="page")).lists_unused


def test_a_file_serves_a_copy_in_another_image_format(tmp_path):
    samples, file = listed(by_page), tmp_path / "split.csv"
    rows = [f"{each.name.replace('png', 'TIF')},{each.writer},{each.parts[0]}" for each in samples]
    file.write_text("\n".join(["path,writer,split", *rows]))
    split = make_split(listed(lambda *each: ()), Protocol(split="given", file=file))
    assert (split.folds[0].key, split.skipped) == (make_split(samples, GIVEN).folds[0].key, [])


def test_two_images_that_differ_only_in_their_extensions_keep_their_own_parts(tmp_path):
    samples, file = listed(by_page), tmp_path / "split.csv"
    samples.append(replace(samples[0], name="0/0/0.tif", parts=("train",)))
    rows = [f"{each.name},{each.writer},{each.parts[0]}" for each in samples]
    file.write_text("\n".join(["path,writer,split", *rows]))
    (fold,) = make_split(samples, Protocol(split="given", file=file)).folds
    assert 0 in fold.test
    assert len(samples) - 1 not in fold.test


def test_lists_of_different_writers_are_for_retrieval():
    split = make_split(listed(lambda w, p, n: ("test" if w < 3 else "train",)), GIVEN)
    assert split.retrieval
    assert [len(rows) for rows in (split.folds[0].train, split.folds[0].validation)] == [36, 24]


def test_untrained_writers_and_unlisted_samples_are_left_out_by_name():
    samples = listed(lambda w, p, n: by_page(w, p * (w != 7), n) if (w, p, n) != (0, 1, 1) else ())
    split = make_split(samples, GIVEN)
    assert (list(split.left_out), [each.path for each in split.skipped]) == (["w7"], ["0/1/1.png"])


@pytest.mark.parametrize(
    ("part_of", "protocol", "message"),
    [
        (lambda *each: 2 * by_page(*each), GIVEN, "0/0/0.png in more than one fold"),
        (lambda w, p, n: by_page(w, p, n) if w < 3 else (), GIVEN, "only 36 of 96"),
        (lambda *each: ("train",), GIVEN, "8 writers to train on and 0 to test"),
        (by_page, Protocol(split="given", folds=5), "the given split has 1"),
        (lambda w, p, n: ("train" if w > 2 or not w + p + n else "test",), GIVEN, "11 of the 35"),
        (
            lambda w, p, n: (("test", "validation")[p % 2] if w < 3 else "train",),
            GIVEN,
            "two parts",
        ),
        (
            lambda w, p, n: ("test" if w < 3 else "train" if w < 7 else "validation",),
            GIVEN,
            "one wr",
        ),
    ],
)
def test_lists_that_cannot_serve_are_refused(part_of, protocol, message):
    with pytest.raises(InputError, match=message):
        make_split(listed(part_of), protocol)


def test_a_file_for_another_dataset_is_refused(tmp_path):
    (file := tmp_path / "split.csv").write_text("path,writer,split\nother.png,w,train\n")
    with pytest.raises(InputError, match=r"paths must be like 0/0/0\.png"):
        make_split(listed(by_page), Protocol(split="given", file=file))


@pytest.mark.parametrize("part", ["train", None])
def test_a_split_column_that_holds_nothing_out_is_not_the_default(part, tmp_path):
    split = make_split(listed(lambda *each: (part,)), Protocol(), Folder(path=tmp_path))
    assert (split.name, split.lists_unused) == ("page", False)
