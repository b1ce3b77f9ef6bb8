"""Images that were saved again, resized or cropped never lie on both sides of a split."""

from itertools import product

import cv2
import numpy as np
import pytest

from writerid_bench.data import near_copies
from writerid_bench.data.dataset import examine_dataset, load_dataset
from writerid_bench.data.readers.ahawp import Ahawp
from writerid_bench.data.readers.iam import Iam
from writerid_bench.data.readers.own import Folder
from writerid_bench.data.synthetic import VOCABULARY, write_word
from writerid_bench.errors import InputError
from writerid_bench.imaging.landmarks import boxes_of, descriptors_of, landmarks_of
from writerid_bench.protocols.groups import by_unique_page
from writerid_bench.protocols.protocol import Protocol, make_split
from writerid_bench.protocols.validation import hold_out_validation

WORDS = [word for word in VOCABULARY if len(word) > 3]
PATTERN = r"(?P<writer>\d)/(?P<page>\w+)/(?P<text>\d)"


def word(writer, page, number, text=None):
    return write_word(text or WORDS[number], seed=0, writer=writer, page=page, sample=number)


def sheet(writer, page, rows, columns):
    canvas = np.full((110 * rows, 260 * columns), 255, np.uint8)
    for number, (row, column) in enumerate(product(range(rows), range(columns))):
        piece = word(writer, page, number % len(WORDS))[:110, :260]
        canvas[110 * row :, 260 * column :][: len(piece), : piece.shape[1]] = piece
    return canvas


def save(file, image):
    file.parent.mkdir(parents=True, exist_ok=True)
    assert cv2.imwrite(str(file), image)


def compressed(image, quality=60):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 0)


def resized(image, across, down=None):
    return cv2.resize(image, None, fx=across, fy=down or across, interpolation=cv2.INTER_AREA)


def trimmed(image, share):
    return image[round(share * len(image)) :, : -round(share * image.shape[1])]


CHANGES = {
    "compressed": compressed,
    "a pixel narrower": lambda image: image[:, :-1],
    "smaller": lambda image: resized(image, 0.6),
    "larger": lambda image: cv2.resize(image, None, fx=1.7, fy=1.7),
    "squeezed": lambda image: resized(image, 0.8, 1),
    "trimmed": lambda image: trimmed(image, 0.04),
    "darker": lambda image: (image * 0.8).astype(np.uint8),
    "all at once": lambda image: compressed(resized(trimmed(image, 0.02), 0.8), 80),
}
SHAPES = {
    "words": lambda writer, page: word(writer, page, 0),
    "lines": lambda writer, page: sheet(writer, page, 1, 6),
    "pages": lambda writer, page: sheet(writer, page, 8, 5),
}


@pytest.fixture
def scans(tmp_path):
    return tmp_path / "scans"


def groups_of(dataset):
    return [[sample.name for sample in group] for group in dataset.near_copies]


def load(scans, **options):
    return load_dataset(Folder(path=scans, **options), scans.parent / "cache")


@pytest.mark.parametrize("shape", SHAPES)
def test_every_kind_of_copy_is_found_among_repetitions_of_its_text(scans, shape):
    expected = []
    for page, (name, change) in enumerate(CHANGES.items()):
        save(scans / f"{page % 2}/{page}.png", image := SHAPES[shape](page % 2, page))
        save(scans / f"{page % 2}/{name} copy.png", change(image))
        expected.append([f"{page % 2}/{page}.png", f"{page % 2}/{name} copy.png"])
    assert sorted(groups_of(load(scans))) == sorted(expected)


def test_all_the_versions_of_an_image_form_one_group_also_when_binarised(scans):
    for name, change in CHANGES.items():
        save(scans / f"0/{name}.png", change(word(0, 0, 0)))
        save(scans / f"0/{name} again.png", compressed(change(word(0, 0, 0)), 95))
    save(scans / "0/other.png", word(0, 1, 0))
    for binarise in (False, True):
        (group,) = groups_of(load(scans, binarise=binarise))
        assert "0/other.png" not in group
        assert len(group) == len(load(scans, binarise=binarise).samples) - 1


def test_a_writer_s_repetitions_of_a_word_are_not_copies(scans):
    for writer, page, (number, text) in product(range(3), range(12), enumerate(VOCABULARY[:8])):
        save(scans / f"{writer}/{page}-{number}.png", word(writer, page, number, text))
    assert load(scans).near_copies == []


def test_forms_that_share_their_print_are_not_copies_however_faint_the_entry(scans):
    for writer, page in product(range(2), range(3)):
        form, entry = sheet(9, 0, 8, 5), word(writer, page, 0)[:110, :260]
        form[330:440, 520:780] = 255
        form[330:, 520:][: len(entry), : entry.shape[1]] = 255 - (255 - entry) // 3
        save(scans / f"{writer}/{page}.png", form)
    assert load(scans).near_copies == []


def test_a_dash_is_a_copy_only_of_its_namesake(scans):
    for number, name in enumerate(["a.png", "a.jpg", "b.jpg"]):
        dash = cv2.line(np.full((20, 40), 240 + number, np.uint8), (8, 12), (32, 9), 30, 3)
        save(scans / "0" / name, dash)
    assert groups_of(load(scans)) == [["0/a.jpg", "0/a.png"]]


def test_copies_of_short_words_whose_strokes_touch_the_edges_are_found(scans):
    for writer, text in product(range(2, 8), ("and", "just")):
        image = word(writer, 0, 0, text)
        rows, columns = np.nonzero(image < 128)
        tight = image[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        save(scans / f"{writer}/{text}.png", tight)
        save(scans / f"{writer}/{text} cut.png", tight[2:, 3:-2])
        save(scans / f"{writer}/{text} small.png", resized(tight, 0.75))
    assert list(map(len, groups_of(load(scans)))) == [3] * 12


def test_near_copies_by_different_writers_are_left_out(scans):
    for writer, page in product(range(2), range(3)):
        save(scans / f"{writer}/{page}.png", word(writer, page, 0))
    save(scans / "1/filed wrongly.jpg", word(0, 0, 0))
    assert {each.path: each.reason for each in load(scans).skipped} == dict.fromkeys(
        ["0/0.png", "1/filed wrongly.jpg"], "a near-copy of an image by another writer"
    )


def write_twice(scans, writers=8):
    """Three pages of four words and a dash each, and then every page again one pixel narrower."""
    for writer, page, number in product(range(writers), range(3), range(5)):
        dash = np.full((12 + writer, 30 + page), 240, np.uint8)
        dash[5:8, 4:-4] = 20
        image = word(writer, page, number) if number < 4 else dash
        save(scans / f"{writer}/p{page}/{number}.png", image)
        save(scans / f"{writer}/p{page}_again/{number}.png", image[:, :-1])


@pytest.fixture(scope="module")
def twice(tmp_path_factory):
    write_twice(scans := tmp_path_factory.mktemp("twice") / "scans")
    return scans


@pytest.mark.parametrize("pattern", [PATTERN, r"(?P<writer>\d)/\w+/(?P<text>\d)"])
@pytest.mark.parametrize(
    "split", [None, "random", "open_vocabulary", "closed_vocabulary", "writer"]
)
def test_no_split_parts_a_group(twice, split, pattern):
    dataset = load(twice, pattern=pattern)
    rows = {sample.name: row for row, sample in enumerate(dataset.samples)}
    groups = [[rows[name] for name in group] for group in groups_of(dataset)]
    assert len(groups) == 8 * 3 * 4
    for fold in make_split(dataset.samples, Protocol(split=split)).folds:
        for part in (fold.train, fold.validation, fold.test):
            assert all(np.isin(group, part).sum() in (0, 2) for group in groups)
    held = hold_out_validation(dataset.samples, "random", "export")
    for original, copy in groups:
        assert held[original] == held[copy]
        # Retrieval never matches samples of one sheet.
        assert by_unique_page(dataset.samples[original]) == by_unique_page(dataset.samples[copy])


def test_a_page_that_was_saved_again_is_one_page_with_its_plainest_marks(twice):
    dataset = load(twice, pattern=PATTERN)
    assert all(sample.page == sample.name[2:4] for sample in dataset.samples)
    split = make_split(dataset.samples, Protocol())
    assert (len(split.folds), split.pages) == (3, "pages apart")
    assert "96 images are near-copies" in dataset.notes[0]


def test_a_refusal_says_that_copies_have_joined_pages(scans):
    for writer, page in product(range(2), range(3)):
        save(scans / f"{writer}/p{page}/{page}.png", word(writer, page, page))
        save(scans / f"{writer}/jpegs/{page}.jpg", word(writer, page, page))
    with pytest.raises(InputError, match=r"these have 1\. Near-copies count as one sample"):
        make_split(load(scans, pattern=PATTERN).samples, Protocol())


def test_a_near_copy_is_no_further_shot(twice):
    samples = load(twice, pattern=PATTERN).samples
    for fold in make_split(samples, Protocol(shots=4)).folds:
        assert not any(samples[row].original for row in fold.train)


def test_a_given_split_keeps_its_tests_and_loses_their_copies(scans):
    for writer, page in product(range(2), range(5)):
        save(scans / f"{'train' if page else 'test'}/{writer}/{page}.png", word(writer, page, 0))
    save(scans / "train/0/leak.jpg", word(0, 0, 0))
    samples = load(scans, pattern=r"(?P<split>\w+)/(?P<writer>\d)/").samples
    split = make_split(samples, Protocol())
    assert [samples[row].name for row in split.folds[0].test] == ["test/0/0.png", "test/1/0.png"]
    assert [each.path for each in split.skipped] == ["train/0/leak.jpg"]
    assert len(split.folds[0].fitted) == 8


def test_a_dry_run_finds_the_same_groups_and_writes_nothing(twice, tmp_path):
    dry = load_dataset(Folder(path=twice), tmp_path / "cache", keep=False)
    assert dry.fingerprint == load(twice).fingerprint
    assert not (tmp_path / "cache").exists()


def test_the_search_compares_few_pairs_and_finds_copies_far_from_their_originals(monkeypatch):
    monkeypatch.setattr(near_copies, "LEAF_SIZE", 128)
    images = [word(w, p, n) for w, p, n in product(range(20), range(3), range(5))]
    images += [compressed(image) for image in images[::6]]
    compared = []

    def examine(pairs):
        compared.extend(pairs)
        return [pair.are_copies(*(images[row] for row in pair.rows)) for pair in pairs]

    names = [f"{row}.png" for row in range(len(images))]
    groups = near_copies.near_copy_groups(names, list(map(landmarks_of, images)), examine)
    assert groups[300:].tolist() == groups[:300:6].tolist()
    assert len(set(groups.tolist())) == 300
    assert len(compared) < 2 * len(images)


def test_real_repetitions_and_real_lines_hold_no_near_copies(real_data, tmp_path):
    for reader in (
        Ahawp(path=real_data / "ahawp"),
        Iam(path=real_data / "iam50", unit="sentences"),
    ):
        assert examine_dataset(reader, tmp_path, keep=False)[0].near_copies == []


def test_a_landmark_s_box_and_descriptor_equal_their_plain_twins():
    ink = np.zeros((64, 96), np.uint8)
    ink[10:40, 20:60] = np.random.default_rng(0).integers(1, 255, (30, 40))
    moments = cv2.moments(ink)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    reach = 2 * np.sqrt(np.array([moments["mu20"], moments["mu02"]]) / moments["m00"] + 0.25)
    boxes = boxes_of(ink, (ink > 0).astype(np.int32), 2, 3)
    np.testing.assert_allclose(boxes, [[centre - reach, centre + reach]] * 2)

    dct = cv2.dct(ink[:48, 16:80].astype(np.float32))[:8, :8]
    dct[0, 0], dct[2, 0] = 0, 0.3 * dct[2, 0]
    (found,) = descriptors_of(ink, np.array([[[16.0, 0], [80, 48]]]))
    np.testing.assert_allclose(found, dct.ravel() / np.linalg.norm(dct), atol=1e-5)
