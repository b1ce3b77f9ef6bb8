import os
import shutil
import unicodedata

import pytest
from pydantic import ValidationError

from tests.folders import write_image, write_layout, write_manifest
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers import own
from writerid_bench.data.readers.own import Folder, Manifest
from writerid_bench.data.samples import Sample, Skipped
from writerid_bench.errors import InputError
from writerid_bench.protocols.benchmark import load_benchmark
from writerid_bench.protocols.protocol import Protocol


@pytest.fixture
def load(tmp_path):
    return lambda reader: load_dataset(reader, tmp_path / "cache")


@pytest.fixture
def root(tmp_path):
    return tmp_path / "data"


def test_clutter_loops_and_decomposed_names_change_nothing(load, root, tmp_path):
    name = "خط é{w}/字{p}{n}.PNG"
    clean = load(Folder(path=write_layout(tmp_path / "clean", name)))
    first = min(write_layout(root, unicodedata.normalize("NFD", name)).iterdir())
    for clutter in (".DS_Store", "Thumbs.db", "._a.png", "notes.txt"):
        (first / clutter).write_bytes(b"\0")
    write_image(root / "__MACOSX/a.png", 0, 0, 9)
    (first / "top").symlink_to(root)
    (first / "above").symlink_to(tmp_path)
    (first / "itself").symlink_to("itself")
    found = load(Folder(path=root))
    assert (found.fingerprint, found.skipped) == (clean.fingerprint, [])
    assert len(found.samples) == 24


def test_names_that_are_not_utf8_stay_distinct_text(load, root):
    for number, writer in enumerate([b"Ren\xe9", b"Ren\xe8"]):
        write_image(root / os.fsdecode(writer) / "a.png", number, 0, 0)
    assert [each.writer for each in load(Folder(path=root)).samples] == ["Ren%E8", "Ren%E9"]


def test_a_pattern_labels_what_it_matches_and_lists_the_rest(root):
    write_image(write_layout(root, "{part}/{w}_{p}_w{n}.PNG") / "logo.png", 0, 0, 9)
    pattern = r"(?P<split>\w+)/(?P<writer>\d)_(?P<page>\d)_(?P<text>\w+)\.png$"
    listing = Folder(path=root, pattern=pattern).listing()
    assert listing.samples[0] == Sample("test/0_1_w0.PNG", "0", "1", "w0", ("test",))
    assert listing.skipped == [Skipped("logo.png", "does not match dataset.pattern")]
    with pytest.raises(InputError, match="test, train, which are not writers"):
        Folder(path=root).listing()


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(", "not a regular expression"), (".*", "named writer"), ("(?P<writter>.)", "'writer'")],
)
def test_a_bad_pattern_is_explained(pattern, message, tmp_path):
    with pytest.raises(ValidationError, match=message):
        Folder(path=tmp_path, pattern=pattern)


@pytest.mark.parametrize(
    "folder",
    ["train_data", "Test Set", "training-images", "val2017", "TestData", "iam_test", "eval"],
)
def test_a_split_folder_is_no_writer_even_beside_real_ones(root, folder):
    write_image(write_layout(root, "w{w}/{p}{n}.png") / folder / "w0/a.png", 0, 0, 9)
    with pytest.raises(InputError, match=f"{folder}, which are not writers"):
        Folder(path=root).listing()
    assert len(Folder(path=root, pattern="^(?P<writer>[^/]+)/").listing().samples) == 25


def test_split_folders_give_the_split_and_never_a_patterns_writers(root):
    write_layout(root, "{part}_data/w{w}/{n}.png")
    listing = Folder(path=root, pattern="(?P<split>[^/]+)/(?P<writer>[^/]+)/").listing()
    assert [each.parts for each in listing.samples] == [("test",)] * 12 + [("train",)] * 12
    with pytest.raises(InputError, match="not writers"):
        Folder(path=root, pattern="(?P<writer>[^/]+)/(?P<page>[^/]+)/").listing()


def test_people_whose_names_resemble_a_split_are_writers(root):
    names = ["Dev", "Testa", "Val", "Val Kerr", "Valerie"]
    for number, name in enumerate(names):
        write_image(root / name / "a.png", number, 0, 0)
    assert sorted(each.writer for each in Folder(path=root).listing().samples) == names


@pytest.mark.parametrize("pattern", [None, "(?P<writer>[^/]+)/(?P<page>[^/]+)/"])
def test_a_path_one_level_too_high_is_told_the_right_one(root, pattern, tmp_path):
    write_layout(root, "dataset/w{w}/{p}/{n}.png")
    step = f"only one writer was found: dataset; set dataset.path to {root / 'dataset'},"
    with pytest.raises(InputError, match=step):
        load_benchmark(Folder(path=root, pattern=pattern), Protocol(), tmp_path / "cache")


@pytest.mark.parametrize(
    ("pattern", "name", "count"),
    [
        (r"(?P<writer>(a|aa)+)-\d", "a" * 80 + "{}-x.png", 1),
        (r"(?P<writer>(a|aa)+)-\d", "a" * 18 + "{}-x.png", 100_000),
    ],
)
def test_a_slow_pattern_is_refused(tmp_path, monkeypatch, pattern, name, count):
    monkeypatch.setattr(own, "files_in", lambda _: list(map(name.format, range(count))))
    monkeypatch.setattr(own, "SLACK_SECONDS", 0.05)
    with pytest.raises(InputError, match="pattern is too slow"):
        Folder(path=tmp_path, pattern=pattern).listing()


def test_a_pattern_with_nested_repeats_comes_to_an_end(load, root):
    write_layout(root, "letters_of_the_family_archive_box_{w}_page_{p}_word_{n}.png")
    with pytest.raises(InputError, match=r"dataset\.pattern"):
        load(Folder(path=root, pattern=r"(?P<writer>(\w+_?)+)-"))


def test_a_folder_that_no_pattern_fits_is_refused(load, root):
    with pytest.raises(InputError, match=r"Only 0 of the 24 .* not in a writer's folder"):
        load(Folder(path=write_layout(root, "{w}{p}{n}.png")))


def test_a_manifest_may_lie_elsewhere_or_hold_absolute_paths(load, root, tmp_path):
    manifest = write_manifest(root)
    expected = load(Manifest(path=manifest)).fingerprint
    shutil.copy(manifest, tmp_path)
    assert load(Manifest(path=tmp_path / manifest.name, root=root)).fingerprint == expected
    (tmp_path / "apart").mkdir()
    with pytest.raises(
        InputError, match=r"Only 0 of the 24 .* no such file .*apart.*dataset\.root"
    ):
        load(Manifest(path=shutil.copy(manifest, tmp_path / "apart")))
    manifest.write_text(manifest.read_text().replace("\n0/", f"\n{root}/0/"))
    assert load(Manifest(path=manifest)).fingerprint == expected


def test_a_manifests_missing_and_repeated_files_are_listed(load, root):
    manifest = write_manifest(root)
    write_image(root / "é/e\u0301.png", 0, 0, 9)
    manifest.write_text(f"{manifest.read_text()}0/0/0.png,0,0,hand\nx.png,0,0,a\né/é.png,0,0,a\n")
    dataset = load(Manifest(path=manifest))
    assert len(dataset.samples) == 25
    assert dataset.skipped == [
        Skipped("0/0/0.png", "a duplicate entry for 0/0/0.png"),
        Skipped("x.png", "no such file"),
    ]


def test_a_copy_gives_way_to_its_original(load, root):
    before = load(Folder(path=write_layout(root, "{w}/{p}{n}.png")))
    shutil.copy(root / "0/00.png", root / "0/00 (1).png")
    assert load(Folder(path=root)).fingerprint == before.fingerprint


@pytest.mark.parametrize(("text", "words"), [("hand", True), ("a b", False), ("字" * 30, False)])
def test_the_texts_tell_words_from_lines(root, text, words):
    manifest = write_manifest(root)
    manifest.write_text(manifest.read_text().replace("hand", text))
    assert Manifest(path=manifest).listing().holds_words == words


def test_a_writer_who_is_lost_with_their_files_is_not_blamed_on_the_folders(load, root):
    for number in range(3):
        write_image(root / f"a/{number}.png", 0, 0, number)
    (root / "b").mkdir()
    (root / "b/0.png").touch()
    with pytest.raises(InputError, match=r"all by one writer\. For example, b/0\.png: an empty"):
        load(Folder(path=root))
