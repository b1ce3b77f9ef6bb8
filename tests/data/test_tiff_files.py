import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from tests.documents import directory, jpeg_thumbnail, saved, scans_as_tiff, tiff
from tests.folders import word
from writerid_bench.data.formats.errors import MAX_PAGES
from writerid_bench.data.formats.image_files import (
    UnusableImage,
    count_pages,
    decode_image,
    scans_in,
)

PAGE, OTHER = (cv2.resize(word(writer), (400, 200)) for writer in range(2))
COLOUR = np.dstack([PAGE] * 3)
PREVIEW, MASK, SUB_IFD = {254: 1}, {254: 4, 262: 4}, 330


def smaller(image, times):
    return cv2.resize(image, None, fx=1 / times, fy=1 / times, interpolation=cv2.INTER_AREA)


ONE_PAGE = {
    "bare JPEG thumbnail": [directory(PAGE), jpeg_thumbnail(PAGE)],
    "bare JPEG thumbnail first": [jpeg_thumbnail(PAGE), directory(PAGE)],
    "marked preview first": [directory(smaller(PAGE, 2), PREVIEW), directory(PAGE, deflate=False)],
    "unmarked preview": [directory(PAGE), directory(smaller(PAGE, 7))],
    "unmarked preview first": [directory(smaller(PAGE, 3)), directory(PAGE)],
    "unmarked pyramid": [directory(smaller(PAGE, times)) for times in (1, 2, 4, 8)],
    "preview in a SubIFD": [directory(PAGE, {SUB_IFD: [directory(smaller(PAGE, 2), PREVIEW)]})],
    "page in a SubIFD": [directory(smaller(PAGE, 4), PREVIEW | {SUB_IFD: [directory(PAGE)]})],
    "mask": [directory(PAGE), directory(OTHER, MASK)],
    "only a preview": [directory(PAGE, PREVIEW)],
    "16-bit colour": [directory(COLOUR.astype(np.uint16) * 257)],
    "12-bit colour in 16": [directory(COLOUR.astype(np.uint16) * 16)],
    "10-bit colour, uncompressed": [directory(COLOUR.astype(np.uint16) * 4, deflate=False)],
}


@pytest.mark.parametrize("directories", ONE_PAGE.values(), ids=ONE_PAGE)
def test_thumbnails_masks_and_pyramid_levels_are_not_pages(directories, tmp_path):
    (file := tmp_path / "a.tif").write_bytes(content := tiff(*directories))
    assert np.array_equal(decode_image(content), PAGE)
    assert count_pages(str(file)) == 1
    assert np.array_equal(scans_in(file)[0]().image, PAGE)
    assert file.read_bytes() == content


def test_pages_keep_their_order_among_their_thumbnails():
    parts = [directory(PAGE), jpeg_thumbnail(PAGE), directory(OTHER), directory(smaller(OTHER, 8))]
    assert np.array_equal([page().image for page in scans_in(tiff(*parts))], [PAGE, OTHER])


def test_a_page_scanned_at_a_lower_resolution_is_still_a_page():
    assert len(scans_in(scans_as_tiff([PAGE, smaller(OTHER, 2)]))) == 2


@pytest.mark.parametrize("options", [{"big_tiff": True}, {"compression": "group4"}, {}], ids=str)
def test_the_pages_that_pillow_writes_are_read_from_a_file(options, tmp_path):
    first, second = (Image.fromarray(image > 128) for image in (PAGE, OTHER))
    first.save(tmp_path / "a.tif", save_all=True, append_images=[second], **options)
    pages = [page().image for page in scans_in(tmp_path / "a.tif")]
    assert np.array_equal(pages, [(PAGE > 128) * 255, (OTHER > 128) * 255])


def as_lab(image):
    profiles = map(ImageCms.createProfile, ("sRGB", "LAB"))
    return ImageCms.profileToProfile(Image.fromarray(image), *profiles, outputMode="LAB")


def old_style_jpeg():
    data = saved(COLOUR, "JPEG", quality=95)
    return tiff(directory(COLOUR, {259: 6, 262: 6, 273: data, 279: len(data), 513: data}))


YCBCR = Image.fromarray(COLOUR).convert("YCbCr")
COLOUR_SPACES = {
    "CIELAB": lambda: saved(as_lab(COLOUR), "TIFF", compression="tiff_lzw"),
    "16-bit CIELAB": lambda: tiff(directory(np.array(as_lab(COLOUR), "u2") * 257, {262: 8})),
    "YCbCr": lambda: saved(YCBCR, "TIFF", compression="tiff_lzw"),
    "JPEG": lambda: saved(YCBCR, "TIFF", compression="jpeg", quality=95),
    "old-style JPEG": old_style_jpeg,
}


@pytest.mark.parametrize("encode", COLOUR_SPACES.values(), ids=COLOUR_SPACES)
def test_other_colour_spaces_give_the_grey_of_the_rgb_scan(encode):
    assert np.quantile(np.abs(decode_image(encode()).astype(int) - PAGE), 0.99) <= 3


REFUSED = {
    "camera RAW": tiff(directory(PAGE, PREVIEW | {SUB_IFD: [directory(PAGE, {262: 32803})]})),
    "compression or pixel layout": tiff(directory(PAGE, {259: 50002})),
    "pixel layout": tiff(directory(COLOUR.astype(np.uint16), {284: 2}, deflate=False)),
    "truncated": scans_as_tiff([PAGE, OTHER, PAGE])[: len(scans_as_tiff([PAGE])) + 500],
    "truncated or damaged": tiff(directory(COLOUR, {262: 6}))[:-500],
    "limit of 2,000 pages": scans_as_tiff([PAGE[:2, :2]] * (MAX_PAGES + 1)),
    "limit of 150,000,000 pixels": tiff(directory(PAGE, {256: 20_000, 257: 20_000})),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_an_unusable_tiff_gets_its_cause(cause):
    with pytest.raises(UnusableImage, match=cause):
        decode_image(REFUSED[cause])
