from itertools import product

import pytest

from tests.folders import write_image, write_layout
from writerid_bench.data.readers.own import Manifest


def listing(root, paths):
    rows = [f"{path},{number}" for number, path in enumerate(paths)]
    (root / "labels.csv").write_text("\n".join(["path,writer", *rows]))
    return Manifest(path=root / "labels.csv").listing()


def paths(template):
    return [template.format(w=w, p=p, n=n) for w, p, n in product(range(3), range(2), range(4))]


@pytest.mark.parametrize(
    "written",
    [
        "img/w{w}/p{p}.{n}",
        "IMG/W{w}/P{p}.{n}.PNG",
        "w{w}/p{p}.{n}.png",
        "W{w}/p{p}.{n}",
        "../old/w{w}/p{p}.{n}.png",
        "C:\\Users\\Jo\\scans\\w{w}\\p{p}.{n}.png",
        "\\\\server\\share\\w{w}\\p{p}.{n}.png",
        "/content/drive/My Drive/img/w{w}/p{p}.{n}.png",
    ],
)
def test_paths_that_can_mean_one_file_find_it(tmp_path, written):
    real = "img/w{w}/p{p}.{n}.png"
    found = listing(write_layout(tmp_path, real), paths(written))
    assert [each.name for each in found.samples] == paths(real)
    assert "24 files were found under another path" in found.notes[0]


def test_bare_names_are_found_in_a_subfolder_and_keep_their_page_number(tmp_path):
    found = listing(write_layout(tmp_path, "img/{w}{p}{n}.tif"), ["000", "001.tif#1", "001.tif#2"])
    names = ["img/000.tif", "img/001.tif#1", "img/001.tif#2"]
    assert [each.name for each in found.samples] == names


def test_a_path_that_can_mean_two_files_finds_neither(tmp_path):
    write_image(write_layout(tmp_path, "img/{w}{p}{n}.png") / "masks/000.png", 0, 0, 9)
    found = listing(tmp_path, ["000.png", "001.png"])
    assert [each.name for each in found.samples] == ["img/001.png"]
    assert "could be img/000.png or masks/000.png" in found.skipped[0].reason


@pytest.mark.parametrize("start", ["", "D:/scans/"])
def test_a_missing_file_is_not_replaced_by_a_namesake(tmp_path, start):
    for number, name in enumerate(["w0/a.png", "w9/b.png"]):
        write_image(tmp_path / name, number, 0, 0)
    found = listing(tmp_path, [f"{start}w0/a.png", f"{start}w1/b.png"])
    assert [each.name for each in found.samples] == ["w0/a.png", f"{start}w1/b.png"]


def test_a_guess_never_takes_another_rows_file(tmp_path):
    write_image(tmp_path / "img/a.png", 0, 0, 0)
    found = listing(tmp_path, ["a.png", "img/a.png"])
    assert [(each.name, each.writer) for each in found.samples] == [("img/a.png", "1")]
    assert "fits another row" in found.skipped[0].reason


def test_a_missing_training_image_is_not_taken_for_its_namesake_among_the_tests(tmp_path):
    write_layout(tmp_path, "test/{w}/{p}{n}.png")
    assert not listing(tmp_path, paths("train/{w}/{p}{n}.png")).samples
    assert len(listing(tmp_path, paths("/home/dev/test/{w}/{p}{n}.png")).samples) == 24


def test_a_path_that_starts_with_a_stray_slash_may_stand_among_relative_ones(tmp_path):
    found = listing(write_layout(tmp_path, "img/w{w}/{p}{n}.png"), ["w0/00.png", "/01.png"])
    assert [each.name for each in found.samples] == ["img/w0/00.png"]
    assert "could be img/w0/01.png or img/w1/01.png" in found.skipped[0].reason


@pytest.mark.parametrize("page", ["", "#2"])
def test_decomposed_accents_are_the_path_as_written(tmp_path, page):
    on_disk = "e\N{COMBINING ACUTE ACCENT}/e\N{COMBINING ACUTE ACCENT}.tif"
    write_image(tmp_path / on_disk, 0, 0, 0)
    write_image(tmp_path / on_disk.replace(".tif", ".TIF"), 1, 0, 0)
    found = listing(tmp_path, [f"é/é.tif{page}"])
    assert [(each.name, each.file) for each in found.samples] == [
        (f"é/é.tif{page}", on_disk + page)
    ]
    assert not found.notes
