import io
import pickle

import numpy as np
import PIL.Image
import pytest
from PIL.ExifTags import Base as Tag
from pillow_heif import from_pillow

from tests.folders import write_iam
from writerid_bench.config.sweep_file import Sweep
from writerid_bench.data.formats.image_files import scans_in
from writerid_bench.data.image_store import ImageStore
from writerid_bench.data.synthetic import write_word
from writerid_bench.planning.plan import make_plan
from writerid_bench.workspace.workspace import Workspace

WORD = PIL.Image.fromarray(write_word("hand", seed=0, writer=0, page=0, sample=0))
FAX = {Tag.XResolution: 200, Tag.YResolution: 100}


def saved(format, tags=None, **options):
    stream = io.BytesIO()
    if tags:
        (exif := PIL.Image.Exif()).update(tags)
        options["exif"] = exif.tobytes()
    if format == "HEIF":
        from_pillow(WORD).save(stream, **options)
    else:
        WORD.save(stream, format, **options)
    return stream.getvalue()


def dpi_of(content):
    return scans_in(content)[0]().dpi


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF", "BMP", "PDF"])
def test_a_formats_own_tags_are_read(format):
    assert dpi_of(saved(format, dpi=(200, 100))) == pytest.approx((200, 100), abs=0.1)


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF", "HEIF", "WEBP"])
@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (None, (np.nan, np.nan)),
        ({Tag.Make: "no resolution"}, (np.nan, np.nan)),
        (FAX, (200, 100)),
        (FAX | {Tag.ResolutionUnit: 3}, (508, 254)),
        (FAX | {Tag.ResolutionUnit: 1}, (2, 1)),
        (FAX | {Tag.Orientation: 3}, (200, 100)),
        (FAX | {Tag.Orientation: 6}, (100, 200)),
        (FAX | {Tag.YResolution: 0}, (np.nan, np.nan)),
    ],
)
def test_exif_tags_are_read_and_turn_with_the_image(format, tags, expected):
    assert dpi_of(saved(format, tags)) == pytest.approx(expected, nan_ok=True)


def test_a_jfif_ratio_is_kept_unless_exif_has_a_unit():
    def with_ratio(content):
        return content.replace(b"JFIF\0\1\1\0\0\1\0\1", b"JFIF\0\1\1\0\0\2\0\3")

    assert dpi_of(with_ratio(saved("JPEG"))) == (1, 1.5)
    assert dpi_of(with_ratio(saved("JPEG", FAX))) == (200, 100)


def test_a_store_keeps_its_tags_and_has_none_by_default(dataset):
    file, boxes = dataset.images.file, dataset.images.boxes[:2]
    assert np.isnan(ImageStore(file, boxes).take(np.array([1])).dpi).tolist() == [[True, True]]
    taken = ImageStore(file, boxes, dpi=np.array([[1.0, 2], [3, 4]])).take(np.array([1]))
    assert pickle.loads(pickle.dumps(taken)).dpi.tolist() == [[3, 4]]


def test_a_tag_changes_the_trials_but_not_the_benchmark(tmp_path):
    folder = write_iam(tmp_path / "iam")
    dataset = {"format": "iam", "path": str(folder)}
    sweep = Sweep(
        name="s", dataset=dataset, protocol={"folds": 2}, methods=[{"method": "style_svm"}]
    )
    before = make_plan(sweep, workspace := Workspace(tmp_path / "runs"))
    file = min(folder.rglob("*.png"))
    with PIL.Image.open(file) as image:
        image.copy().save(file, dpi=(600, 600))
    for _ in ("decoded", "cached"):
        after = make_plan(sweep, workspace)
        assert np.isclose(after.corpus.images.dpi, 600, atol=0.1).sum() == 2
    assert after.benchmark.name == before.benchmark.name
    assert after.benchmark.dataset.images_key != before.benchmark.dataset.images_key
    assert after.requested()[0].key != before.requested()[0].key
