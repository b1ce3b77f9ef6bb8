import shutil

import pytest
from pydantic import ValidationError

from tests.folders import write_iam, write_image
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.filters import natural_sorted
from writerid_bench.data.readers.iam import Iam
from writerid_bench.data.readers.own import Folder
from writerid_bench.data.samples import Filtered
from writerid_bench.errors import InputError


@pytest.fixture
def load(tmp_path):
    """Writer 000 has one form, 001 and 002 have two, and every `A` is badly segmented."""
    root = write_iam(tmp_path / "iam")
    shutil.rmtree(root / "words/a00/a00-001u")
    table = root / "ascii/words.txt"
    table.write_text(table.read_text().replace("-00 ok", "-00 err"))
    return lambda **keys: load_dataset(Iam(path=root, **keys), tmp_path / "cache")


@pytest.mark.parametrize(
    ("key", "value", "removed", "writers"),
    [
        ("writers", ["002"], 12, ["000", "001"]),
        ("writers", 2, 8, ["002"]),
        ("min_pages", 2, 4, ["000"]),
        ("max_pages", 1, 8, []),
        ("punctuation", False, 5, []),
        ("segmentation_errors", False, 5, []),
    ],
)
def test_what_a_filter_removes_is_counted_but_is_no_loss(load, key, value, removed, writers):
    dataset = load(**{key: value})
    assert dataset.filtered == [Filtered(key, removed, writers)]
    assert (len(dataset.samples), dataset.skipped) == (20 - removed, [])


def test_the_first_writers_are_those_of_the_ones_with_enough_pages(load):
    dataset = load(
        writers=2, min_pages=2, max_pages=1, punctuation=False, segmentation_errors=False
    )
    assert {sample.page for sample in dataset.samples} == {"a01-000u", "a02-000u"}
    assert {sample.text for sample in dataset.samples} == {"M Ps", "to stop"}


def test_stray_files_do_not_refuse_a_small_selection(load, tmp_path):
    for number in range(6):
        write_image(tmp_path / f"iam/words/stray{number}.png", 0, 0, 0)
    assert len(load(writers=["000"]).samples) == 4


def test_ids_are_ordered_as_people_count():
    assert natural_sorted(["p10", "7", "p2", "007"]) == ["007", "7", "p2", "p10"]


def test_a_filter_that_cannot_be_met_is_explained(load, tmp_path):
    with pytest.raises(ValidationError, match="YAML reads 007 as 7"):
        load(writers=[1, 2])
    with pytest.raises(InputError, match=r"names '2'.*'002'"):
        load(writers=["2"])
    with pytest.raises(InputError, match="min_pages leaves none"):
        load(min_pages=3)
    with pytest.raises(InputError, match="need each sample's page"):
        load_dataset(Folder(path=tmp_path / "iam/words", min_pages=2), tmp_path / "cache")
