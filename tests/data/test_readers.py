import os
import shutil

import numpy as np
import pytest
from PIL import Image

from tests import folders
from tests.folders import write_ahawp, write_iam, write_image, write_layout, write_manifest
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers import READERS
from writerid_bench.data.readers.ahawp import Ahawp
from writerid_bench.data.readers.cvl import Cvl
from writerid_bench.data.readers.iam import Iam
from writerid_bench.data.readers.icfhr2012 import Icfhr2012
from writerid_bench.data.readers.own import Folder, Manifest
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.data.readers.wills import Wills
from writerid_bench.data.readers.word_lists import Cerug, Firemaker
from writerid_bench.data.samples import Sample, word_length
from writerid_bench.errors import InputError
from writerid_bench.imaging.ink import ink_mask

EXAMPLES = {
    "synthetic": lambda root: Synthetic(writers=3, pages=2, words=4),
    "iam": lambda root: Iam(path=write_iam(root)),
    "ahawp": lambda root: Ahawp(path=write_ahawp(root)),
    "manifest": lambda root: Manifest(path=write_manifest(root)),
    "folder": lambda root: Folder(
        path=write_layout(root, "{w}/{p}-{n}.png"), pattern=r"(?P<writer>.)/(?P<page>.)"
    ),
    "cvl": lambda root: Cvl(path=write_layout(root, folders.CVL)),
    "cerug": lambda root: Cerug(path=write_layout(root, folders.CERUG)),
    "firemaker": lambda root: Firemaker(path=write_layout(root, folders.FIREMAKER)),
    "icfhr2012": lambda root: Icfhr2012(path=folders.write_icfhr2012(root)),
    "wills": lambda root: Wills(path=write_layout(root, folders.WILLS.replace("{p}", "{p}{n}"))),
}
WHOLE_PAGES = ("icfhr2012", "wills")


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize("name", READERS)
def test_every_reader_gives_labelled_grey_images_and_writes_nothing(name, tmp_path):
    reader = EXAMPLES[name](tmp_path / "data")
    before = snapshot(tmp_path / "data")
    dataset = load_dataset(reader, tmp_path / "cache")

    assert reader.format == name
    strangers = name == "icfhr2012"
    pages = 24 + strangers if name in WHOLE_PAGES else 6
    assert len({sample.name for sample in dataset.samples}) == 24 + strangers
    assert len({sample.writer for sample in dataset.samples}) == 3 + strangers
    assert len({(sample.writer, sample.page) for sample in dataset.samples}) == pages
    for sample, image in zip(dataset.samples, dataset.images, strict=True):
        assert sample.text or name in ("folder", "cerug", "firemaker", *WHOLE_PAGES)
        assert np.array_equal(image, reader.image(sample))
        assert not image.flags.writeable
    assert snapshot(tmp_path / "data") == before


@pytest.mark.parametrize("unit", ["words", "lines", "sentences"])
def test_iam_keeps_whole_transcriptions(unit, tmp_path):
    samples = Iam(path=write_iam(tmp_path, unit), unit=unit).listing().samples
    name = f"{unit}/a00/a00-000u/a00-000u-{folders.IAM_IDS[unit]}1.png"
    assert samples[1] == Sample(name, "000", "a00-000u", "M Ps")
    assert samples[2].text == "to stop"


@pytest.mark.parametrize("name", READERS)
def test_every_reader_can_binarise(name, tmp_path):
    reader = EXAMPLES[name](tmp_path / "data")
    grey = load_dataset(reader, tmp_path / "cache")
    bilevel = load_dataset(reader.model_copy(update={"binarise": True}), tmp_path / "cache")
    assert bilevel.title == f"{grey.title}-binarised"
    assert bilevel.images_key != grey.images_key
    assert np.array_equal(bilevel.sample_hashes, grey.sample_hashes)
    for before, after in zip(grey.images, bilevel.images, strict=True):
        assert np.array_equal(after, np.where(ink_mask(before), 0, 255))


@pytest.mark.parametrize("place", ["{name}", "{group}/{form}/{name}", "x/words/words/{name}"])
def test_iam_is_the_same_wherever_its_archives_were_unpacked(place, tmp_path):
    root = write_iam(tmp_path / "iam")
    expected = load_dataset(Iam(path=root), tmp_path / "cache")
    for file in list(root.rglob("*.png")):
        moved = place.format(name=file.name, group=file.name[:3], form=file.parent.name)
        os.renames(file, root / moved)
    for file in list(root.rglob("*.txt")):
        os.renames(file, root / file.name)
    write_image(root / "a00-000u-00.png", 9, 0, 0)
    write_image(root / "formsA-D/a00-000u.png", 9, 0, 1)
    found = load_dataset(Iam(path=root), tmp_path / "cache")
    assert (found.fingerprint, found.skipped) == (expected.fingerprint, [])


def test_icfhr2012_is_the_same_with_a_manifest_and_keeps_its_strangers(tmp_path):
    root = folders.write_icfhr2012(tmp_path / "data")
    expected = load_dataset(Icfhr2012(path=root), tmp_path / "cache")
    assert expected.samples[0] == Sample("test/001.png", "unknown", "test_001", None, ("test",))
    assert expected.samples[1] == Sample("test/002.png", "001", "test_002", None, ("test",))
    assert expected.samples[-1] == Sample("training/003_2.png", "003", "003_2", None, ("train",))
    assert expected.skipped == []

    with pytest.raises(InputError, match=r"has no solution\.csv"):
        Icfhr2012(path=root / "images").listing()
    rows = [f"{sample.name},{sample.writer}" for sample in expected.samples]
    (root / "images/manifest.csv").write_text("\n".join(["path,writer", *rows]))
    found = load_dataset(Icfhr2012(path=root / "images"), tmp_path / "cache")
    assert (found.fingerprint, found.skipped) == (expected.fingerprint, expected.skipped)


def test_iam_forms_keep_only_the_box_around_their_lines(tmp_path):
    form = np.full((400, 300), 255, np.uint8)
    form[10:30], form[100:150, 20:200], form[160:220, 40:280], form[370:] = 1, 50, 50, 1
    (tmp_path / "formsA-D").mkdir()
    Image.fromarray(form).save(tmp_path / "formsA-D/a01-000u.png")
    (tmp_path / "forms.txt").write_text("a01-000u 007 2 prt 7 5 52 36")
    (tmp_path / "lines.txt").write_text(
        "a01-000u-00 ok 154 19 20 100 180 50 A|MOVE\na01-000u-01 err 154 19 40 160 240 60 to|stop"
    )
    dataset = load_dataset(Iam(path=tmp_path, unit="forms"), tmp_path / "cache")
    ((sample, image),) = zip(dataset.samples, dataset.images, strict=True)
    assert (sample.name, sample.text) == ("forms/a01-000u.png", "A MOVE to stop")
    assert np.array_equal(image, form[100:220, 20:280])
    assert not dataset.holds_words


def test_iam_takes_its_split_from_the_word_lists(tmp_path):
    write_iam(tmp_path)
    (tmp_path / "IAM-train-list.txt").write_text("train/000-a00-000u-00-00-A.png\r\n")
    with pytest.raises(InputError, match=r"not IAM-test-list\.txt"):
        Iam(path=tmp_path).listing()
    (tmp_path / "IAM-test-list.txt").write_text("test/000-a00-000u-00-01-and/or.png")
    parts = [sample.parts for sample in Iam(path=tmp_path).listing().samples]
    assert parts[:3] == [("train",), ("test",), (None,)]


def test_iam_reads_words_that_are_named_as_in_the_lists(tmp_path):
    write_layout(tmp_path, "words/{part}/00{w}-a01-00{p}u-00-0{n}-to-day.png")
    assert Iam(path=tmp_path).listing().samples[0] == Sample(
        "test/000-a01-001u-00-00-to-day.png", "000", "a01-001u", "to-day", ("test",)
    )


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("cvl", ("testset/words/0000/0000-0-0-0-well-known.tif", "0000", "0", "well-known")),
        ("cerug", (folders.CERUG.format(part="test", w=0, p=1, n=0), "Writer0100", "01", None)),
        (
            "firemaker",
            (folders.FIREMAKER.format(part="test", w=0, p=1, n=0), "48700", "side1", None),
        ),
    ],
)
def test_labels_and_parts_come_from_the_names(name, labels, tmp_path):
    assert EXAMPLES[name](tmp_path).listing().samples[0] == Sample(*labels, ("test",))


def test_cvl_reads_one_unit_and_never_a_page_with_printed_text(tmp_path):
    write_layout(tmp_path, folders.CVL)
    for name in ("testset/lines/0052/0052-1-0.tif", "testset/pages/0052-1.tif", "scan.tif"):
        write_image(tmp_path / name, 0, 0, 0)
    lines = Cvl(path=tmp_path, unit="lines").listing()
    assert [sample.writer for sample in lines.samples] == ["0052"]
    assert [each.path for each in lines.skipped] == ["scan.tif"]
    with pytest.raises(InputError, match="cvl-database-cropped"):
        Cvl(path=tmp_path, unit="pages").listing()
    write_image(tmp_path / "0052-1-cropped.tif", 0, 0, 0)
    assert Cvl(path=tmp_path, unit="pages").listing().samples == [
        Sample("0052-1-cropped.tif", "0052", "1")
    ]


def test_cvl_prefers_the_word_lists_to_its_own_sets(tmp_path):
    write_layout(tmp_path, folders.CVL)
    (tmp_path / "CVL-train-list.txt").write_text("train/0000-0-0-0-well-known.tif")
    (tmp_path / "CVL-test-list.txt").write_text("test/0000-0-0-1-well-known.tif")
    parts = [sample.parts for sample in Cvl(path=tmp_path).listing().samples]
    assert parts[:3] == [("train",), ("test",), (None,)]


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
    (tmp_path / "ascii/words.txt").write_text("# header\na00-000u-00 ok\na00-000u-01 ok")
    with pytest.raises(InputError, match=r"words\.txt, line 2"):
        Iam(path=tmp_path).listing()
    shutil.rmtree(tmp_path / "ascii")
    with pytest.raises(InputError, match=r"ascii\.tgz"):
        Iam(path=tmp_path).listing()


def test_ahawp_is_the_same_from_either_folder(tmp_path):
    places = write_ahawp(tmp_path / "data"), tmp_path / "data/isolated_words_per_user"
    above, within = (load_dataset(Ahawp(path=each), tmp_path / "cache") for each in places)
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
