import os
import pickle
import shutil

import cv2
import numpy as np
import pytest

from tests.folders import write_iam, write_image
from writerid_bench.data import decoding
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers.iam import Iam
from writerid_bench.errors import InputError


@pytest.fixture
def folder(tmp_path):
    return write_iam(tmp_path / "iam")


def load(folder, **options):
    return load_dataset(Iam(path=folder), folder.parent / "cache", **options)


def test_images_are_decoded_once(folder, monkeypatch):
    first = load(folder)
    monkeypatch.setattr(Iam, "scan", lambda *_: pytest.fail("decoded again"))
    assert load(folder).fingerprint == first.fingerprint


def test_processes_decode_what_threads_do(folder, monkeypatch):
    next(folder.rglob("*.png")).write_text("damaged")
    by_threads = load(folder, keep=False)
    monkeypatch.setattr(decoding, "MIN_IMAGES_FOR_PROCESSES", 0)
    by_processes = load(folder)
    assert by_processes.fingerprint == by_threads.fingerprint
    assert by_processes.skipped == by_threads.skipped != []


def test_a_store_travels_without_its_pixels(dataset):
    sent = pickle.dumps(dataset.images)
    assert len(sent) < dataset.images.file.stat().st_size / 20
    assert all(map(np.array_equal, pickle.loads(sent), dataset.images))


def test_a_truncated_store_is_decoded_again(folder):
    first = load(folder)
    images = [image.copy() for image in first.images]
    os.truncate(first.images.file, 100)
    assert all(map(np.array_equal, load(folder).images, images))


def test_moving_the_folder_keeps_the_fingerprint(folder):
    assert load(folder).fingerprint == load(folder.rename(folder.with_name("moved"))).fingerprint


def test_a_changed_image_changes_it_even_at_the_same_time(folder):
    before, image = load(folder), min(folder.rglob("*.png"))
    times = image.stat()
    write_image(image, 0, 0, 99)
    os.utime(image, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert load(folder).fingerprint != before.fingerprint


def test_a_changed_label_changes_it_but_not_the_images_key(folder):
    before, forms = load(folder), folder / "ascii/forms.txt"
    forms.write_text(forms.read_text().replace("a00-000u 000", "a00-000u 001"))
    after = load(folder)
    assert after.fingerprint != before.fingerprint
    assert after.images_key == before.images_key


def test_unusable_images_are_listed_with_their_reasons(folder):
    files = sorted(folder.rglob("*.png"))
    files[0].write_bytes(b"")
    files[1].write_bytes(b"not an image")
    cv2.imwrite(str(files[2]), np.full((9, 9), 255, np.uint8))
    shutil.copy(files[3], files[4])
    shutil.copy(files[5], files[-1])
    dataset = load(folder)
    reasons = [each.reason.split(" words/")[0].split(";")[0] for each in dataset.skipped]
    assert reasons == [
        *("an empty file", "a text file, not an image", "blank image", "identical to"),
        *("identical to an image by another writer", "identical to"),
    ]
    assert len(dataset.samples) == len(dataset.images) == 18


def test_a_dataset_that_is_mostly_unusable_is_refused(folder):
    for file in sorted(folder.rglob("*.png"))[:13]:
        file.write_bytes(b"")
    with pytest.raises(InputError, match=r"Only 11 of the 24 .* an empty file"):
        load(folder)


def test_a_dry_load_writes_nothing(folder):
    fingerprint = load(folder, keep=False).fingerprint
    assert not (folder.parent / "cache").exists()
    assert fingerprint == load(folder).fingerprint
