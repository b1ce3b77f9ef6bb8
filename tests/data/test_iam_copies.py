import os
import shutil

import pytest

from tests.folders import write_iam
from writerid_bench.data.readers.iam import Iam
from writerid_bench.data.readers.word_lists import how_to_add_lists
from writerid_bench.errors import InputError


def labels(listing):
    return [(each.name, each.writer, each.page) for each in listing.samples]


def test_a_flat_folder_needs_only_each_forms_writer(tmp_path):
    reader = Iam(path=write_iam(tmp_path, "sentences"), unit="sentences")
    whole = reader.listing()
    for file in list(tmp_path.rglob("*.png")):
        os.renames(file, tmp_path / "data_subset/data_subset" / file.name)
    (tmp_path / "ascii/forms.txt").rename(tmp_path / "forms_for_parsing.txt")
    shutil.rmtree(tmp_path / "ascii")
    found = reader.listing()
    assert (labels(found), whole.notes) == (labels(whole), [])
    assert "24 of 24 images have no text" in found.notes[0]
    with pytest.raises(InputError, match=r"set dataset\.unit to sentences"):
        Iam(path=tmp_path).listing()


@pytest.mark.parametrize("name", ["words.txt", "words_new.txt"])
def test_a_table_that_stops_anywhere_loses_no_image_and_gives_no_wrong_text(tmp_path, name):
    whole = Iam(path=write_iam(tmp_path)).listing()
    table = (file := tmp_path / "ascii/words.txt").read_bytes()
    file.unlink()
    for end in range(250):
        file.with_name(name).write_bytes(table[:end])
        found = Iam(path=tmp_path).listing()
        rows = max(table[:end].count(b"\r") - 2, 0)
        assert labels(found) == labels(whole)
        assert found.samples[:rows] == whole.samples[:rows]
        assert {each.text for each in found.samples[rows:]} == {None}
        assert found.notes[0].startswith(f"{24 - rows} of 24")


def test_a_writers_id_that_is_cut_short_is_not_used(tmp_path):
    (write_iam(tmp_path) / "ascii/forms.txt").write_text("a00-000u 000 2 prt 7 5 5 3\na01-000u 00")
    assert {each.writer for each in Iam(path=tmp_path).listing().samples} == {"000"}


def test_the_advice_on_the_word_lists_names_the_files_their_source_and_their_place(tmp_path):
    advice = how_to_add_lists(tmp_path, "IAM")
    assert "IAM-train-list.txt and IAM-test-list.txt from https://www.ai.rug.nl/" in advice
    assert str(tmp_path) in advice
