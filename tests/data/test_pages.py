import csv
import hashlib
from unittest.mock import patch

import numpy as np
import pypdfium2
import pytest

from tests.documents import scans_as_pdf, scans_as_tiff
from tests.folders import word, write_image
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.formats import image_files
from writerid_bench.data.readers.own import Folder, Manifest
from writerid_bench.protocols.protocol import Protocol, make_split

ENCODERS = {".pdf": scans_as_pdf, ".tif": scans_as_tiff}


@pytest.fixture
def scans(tmp_path):
    return tmp_path / "scans"


def write_pages(file, writer, pages):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(ENCODERS[file.suffix.lower()]([word(writer, page) for page in pages]))


def load(scans, **options):
    return load_dataset(Folder(path=scans, **options), scans.parent / "cache")


def load_rows(scans, *rows):
    with (scans / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", "writer", "page", "text", "split"), *rows])
    return load_dataset(Manifest(path=scans / "labels.csv"), scans.parent / "cache")


@pytest.mark.parametrize("suffix", [".pdf", ".TIF"])
def test_each_page_is_a_sample_and_a_page_of_the_split(scans, suffix):
    for writer in range(3):
        write_pages(scans / f"{writer}/a{suffix}", writer, range(3))
    write_pages(scans / f"0/b{suffix}", 0, [3])
    dataset = load(scans)
    names = [*(f"0/a{suffix}#{number}" for number in (1, 2, 3)), f"0/b{suffix}"]
    assert [sample.name for sample in dataset.samples[:4]] == names
    assert all(map(np.array_equal, dataset.images, [word(0, page) for page in range(4)]))
    split = make_split(dataset.samples, Protocol())
    assert (split.name, split.pages, len(split.folds)) == ("page", "pages apart", 3)
    assert len(load(scans, max_pages=2).samples) == 6


def test_one_pdf_among_pngs_keeps_the_default_split(scans):
    for writer in range(2):
        for page in range(5):
            write_image(scans / f"{writer}/{page}.png", writer, page, 0)
    write_pages(scans / "0/letter.pdf", 0, range(5, 25))
    split = make_split(load(scans).samples, Protocol())
    assert (split.name, split.pages) == ("random", "pages unknown")
    paged = load(scans, pattern=r"(?P<writer>\d)/(?P<page>\d)?")
    assert make_split(paged.samples, Protocol()).pages == "pages apart"


def test_a_file_s_row_gives_its_pages_all_labels_but_the_text(scans):
    write_pages(scans / "a.pdf", 0, range(3))
    rows = ("a.pdf", "x", "diary", "Dear Sir", "train"), ("a.pdf#2", "y", "", "Yours", "test")
    assert [
        (s.name, s.writer, s.page, s.text, s.parts) for s in load_rows(scans, *rows).samples
    ] == [
        ("a.pdf#1", "x", "diary", None, ("train",)),
        ("a.pdf#2", "y", "a.pdf#2", "Yours", ("test",)),
        ("a.pdf#3", "x", "diary", None, ("train",)),
    ]


def test_a_manifest_s_own_split_stays_the_default(scans):
    rows = []
    for writer in range(2):
        for part, pages in ("train", range(3)), ("test", range(3, 5)):
            write_pages(scans / f"{writer}-{part}.tif", writer, pages)
            rows.append((f"{writer}-{part}.tif", writer, "", "", part))
    split = make_split(load_rows(scans, *rows).samples, Protocol())
    assert (split.name, len(split.folds[0].test)) == ("given", 4)


def test_the_names_of_pages_load_back_as_a_manifest(scans):
    write_pages(scans / "0/e\N{COMBINING ACUTE ACCENT}#1.pdf", 0, range(12))
    first = load(scans)
    rows = [(sample.name, sample.writer, sample.page, "", "") for sample in first.samples]
    again = load_rows(scans, *rows, (absent := rows[0][0] + "3", "0", "", "", ""))
    assert again.fingerprint == first.fingerprint
    assert [(each.path, each.reason[:12]) for each in again.skipped] == [(absent, "no such page")]


@pytest.mark.parametrize("suffix", ENCODERS)
def test_a_changed_page_is_decoded_again(scans, suffix):
    write_pages(scans / f"0/a{suffix}", 0, [0, 1])
    load(scans)
    write_pages(scans / f"0/a{suffix}", 0, [1, 0])
    assert np.array_equal(next(iter(load(scans).images)), word(0, 1))


@pytest.mark.parametrize("suffix", ENCODERS)
def test_a_long_file_is_not_hashed_or_parsed_for_each_page(scans, suffix):
    write_pages(scans / f"0/a{suffix}", 0, range(20))
    reader = Folder(path=scans)
    with (
        patch.object(hashlib, "file_digest", wraps=hashlib.file_digest) as hashed,
        patch.object(image_files, "tiff_pages", wraps=image_files.tiff_pages) as tiffs,
        patch.object(pypdfium2, "PdfDocument", wraps=pypdfium2.PdfDocument) as pdfs,
    ):
        samples = reader.split_into_pages(reader.listing().samples)
        assert len({(reader.signature(s), reader.image(s).tobytes()) for s in samples}) == 20
    # One parse counts the pages, and one decodes them.
    assert (hashed.call_count, tiffs.call_count + pdfs.call_count) == (1, 2)


def test_files_that_may_be_scans_are_listed_with_their_causes(scans):
    write_pages(scans / "0/a.pdf", 0, range(6))
    (scans / "0/.b.png.icloud").write_bytes(b"bplist00")
    (scans / "0/c.djvu").write_bytes(b"AT&TFORM")
    (scans / "0/d.pdf").write_bytes((scans / "0/a.pdf").read_bytes()[:-900])
    (scans / "0/e.png").write_bytes((scans / "0/a.pdf").read_bytes())
    (scans / "0/f.png").symlink_to("gone.png")
    causes = ["iCloud", "DjVu", "damaged PDF", "correct its extension", "link to a missing file"]
    for skipped, cause in zip(load(scans).skipped, causes, strict=True):
        assert cause in skipped.reason


def test_a_given_split_names_pages_or_whole_files_in_any_format(scans):
    for writer in range(2):
        write_pages(scans / f"{writer}/a.pdf", writer, range(4))
    rows = [f"{w}/a.pdf,{w},train\n{w}/a.tif#2,{w},test\n" for w in range(2)]
    (file := scans.parent / "split.csv").write_text("path,writer,split\n" + "".join(rows))
    split = make_split(load(scans).samples, Protocol(split="given", file=file))
    assert (split.folds[0].test.tolist(), split.skipped) == ([1, 5], [])
