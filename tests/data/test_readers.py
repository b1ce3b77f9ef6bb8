import shutil

import numpy as np
import pytest

from tests.folders import write_ahawp, write_iam
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers.ahawp import Ahawp
from writerid_bench.data.readers.iam import Iam
from writerid_bench.data.readers.registry import READERS
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.data.samples import Sample, word_length
from writerid_bench.errors import InputError

EXAMPLES = {
    "synthetic": lambda root: Synthetic(writers=3, pages=2, words=4),
    "iam": lambda root: Iam(path=write_iam(root)),
    "ahawp": lambda root: Ahawp(path=write_ahawp(root)),
}


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize("name", READERS)
def test_every_reader_gives_labelled_grey_images_and_writes_nothing(name, tmp_path):
    reader = EXAMPLES[name](tmp_path / "data")
    before = snapshot(tmp_path / "data")
    dataset = load_dataset(reader, tmp_path / "cache")

    assert reader.format == name
    assert len({sample.name for sample in dataset.samples}) == 24
    assert len({sample.writer for sample in dataset.samples}) == 3
    assert len({sample.page for sample in dataset.samples}) == 6
    for sample, image in zip(dataset.samples, dataset.images, strict=True):
        assert sample.text
        assert np.array_equal(image, reader.image(sample))
        assert not image.flags.writeable
    assert snapshot(tmp_path / "data") == before


@pytest.mark.parametrize("unit", ["words", "lines", "sentences"])
def test_iam_keeps_whole_transcriptions(unit, tmp_path):
    samples = Iam(path=write_iam(tmp_path, unit), unit=unit).listing().samples
    assert samples[1] == Sample(f"{unit}/a00/a00-000u/a00-000u-01.png", "000", "a00-000u", "M Ps")
    assert samples[2].text == "to stop"


def test_iam_can_leave_punctuation_out(tmp_path):
    samples = Iam(path=write_iam(tmp_path), punctuation=False).listing().samples
    assert {sample.text for sample in samples} == {"A", "M Ps", "to stop"}


def test_iam_lists_a_stray_copy_and_ignores_hidden_files(tmp_path):
    image = next(write_iam(tmp_path).rglob("*.png"))
    shutil.copy(image, image.with_name("copy (1).png"))
    shutil.copy(image, image.with_name(f"._{image.name}"))
    listing = Iam(path=tmp_path).listing()
    assert len(listing.samples) == 24
    assert [each.reason for each in listing.skipped] == ["not listed in ascii/words.txt"]


def test_iam_names_what_is_missing(tmp_path):
    write_iam(tmp_path)
    with pytest.raises(InputError, match=r"lines\.tgz"):
        Iam(path=tmp_path, unit="lines").listing()
    (tmp_path / "ascii/words.txt").write_text("# header\na00-000u-00 ok")
    with pytest.raises(InputError, match=r"words\.txt, line 2"):
        Iam(path=tmp_path).listing()
    shutil.rmtree(tmp_path / "ascii")
    with pytest.raises(InputError, match=r"ascii\.tgz"):
        Iam(path=tmp_path).listing()


def test_ahawp_is_the_same_from_either_folder(tmp_path):
    folders = write_ahawp(tmp_path / "data"), tmp_path / "data/isolated_words_per_user"
    above, within = (load_dataset(Ahawp(path=each), tmp_path / "cache") for each in folders)
    assert above.fingerprint == within.fingerprint


def test_ahawp_word_lengths_are_those_of_the_arabic_words(tmp_path):
    samples = Ahawp(path=write_ahawp(tmp_path) / "isolated_words_per_user").listing().samples
    found = {
        sample.name.split("_")[-2]: (word_length(sample.text), sample.page[-1])
        for sample in samples
    }
    assert found == {
        "azan": (3, "1"),
        "mustadhafeen": (10, "1"),
        "abjadiyah": (8, "1"),
        "mehras": (5, "2"),
    }


@pytest.mark.parametrize(
    ("text", "length"),
    [
        ("M Ps", 3),
        ("e\u0301te\u0301", 3),
        ("\u0643\u064e\u062a\u064e\u0628\u064e", 3),
        ("a\u200db", 2),
    ],
)
def test_word_length_counts_written_characters(text, length):
    assert word_length(text) == length


def test_the_real_datasets_read_whole(real_data):
    ahawp = Ahawp(path=real_data / "ahawp").listing().samples
    iam = Iam(path=real_data / "iam50", unit="sentences").listing().samples
    assert (len(ahawp), len({sample.writer for sample in ahawp})) == (8144, 82)
    assert (len(iam), len({sample.page for sample in iam})) == (2795, 250)
