import io
import struct
import subprocess
import sys
import warnings
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from tests.documents import saved, scans_as_pdf
from tests.folders import word
from writerid_bench.data.formats.image_files import UnusableImage, decode_image
from writerid_bench.data.readers.ahawp import Ahawp
from writerid_bench.data.readers.iam import Iam
from writerid_bench.imaging.ink import is_blank

GREY = np.where(word() > 200, 255, word()).astype(np.uint8)
DEEP = GREY.astype(np.uint16)
MIN_IS_WHITE = {ExifTags.Base.PhotometricInterpretation: 0}


def as_mode(mode):
    return Image.fromarray(GREY).convert(mode)


def palette_on_clear_black():
    image = Image.fromarray(255 - GREY)
    image.putpalette([0, 0, 0, *np.repeat(np.arange(254, -1, -1), 3).tolist()])
    return saved(image, transparency=0)


ENCODINGS = {
    "PNG": lambda: saved(GREY),
    "BMP": lambda: saved(GREY, "BMP"),
    "RGB": lambda: saved(as_mode("RGB")),
    "palette": lambda: saved(as_mode("P")),
    "CMYK": lambda: saved(as_mode("CMYK"), "TIFF"),
    "LZW": lambda: saved(GREY, "TIFF", compression="tiff_lzw"),
    "16-bit PNG": lambda: saved(DEEP * 257),
    "16-bit TIFF": lambda: saved(DEEP * 257, "TIFF", compression="tiff_adobe_deflate"),
    "16-bit big-endian": lambda: saved((DEEP << 8).astype(">u2"), "TIFF"),
    "12 bits in 16": lambda: saved(DEEP * 16, "TIFF"),
    "8 bits in 16": lambda: saved(DEEP, "TIFF"),
    "float": lambda: saved(GREY / np.float32(255), "TIFF"),
    "min-is-white": lambda: saved(GREY, "TIFF", tiffinfo=MIN_IS_WHITE),
    "16-bit min-is-white": lambda: saved(~(DEEP * 257), "TIFF", tiffinfo=MIN_IS_WHITE),
    "ink as alpha": lambda: saved(np.dstack([0 * GREY] * 3 + [255 - GREY])),
    "grey and alpha": lambda: saved(np.dstack([0 * GREY, 255 - GREY])),
    "clear palette entry": palette_on_clear_black,
    "clear 16-bit level": lambda: saved((DEEP * 257) % 65535, transparency=0),
}


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_every_lossless_encoding_gives_the_same_pixels(encode):
    assert np.array_equal(decode_image(encode()), GREY)


@pytest.mark.parametrize("options", [{}, {"compression": "group4"}, {"tiffinfo": MIN_IS_WHITE}])
def test_a_one_bit_tiff_gives_its_bilevel_original(options):
    assert np.array_equal(decode_image(saved(GREY > 128, "TIFF", **options)), (GREY > 128) * 255)


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "PNG"])
def test_an_image_is_turned_once_by_its_exif_tag(format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    turned = decode_image(saved(np.rot90(GREY), format, exif=exif))
    assert np.abs(turned.astype(int) - GREY).mean() < 3


def test_a_tiff_of_several_pages_is_not_taken_for_its_first():
    pages = {"save_all": True, "append_images": [as_mode("L")]}
    with pytest.raises(UnusableImage, match="several pages"):
        decode_image(saved(GREY, "TIFF", **pages))
    pages["append_images"][0].encoderinfo = {"tiffinfo": {ExifTags.Base.NewSubfileType: 1}}
    assert np.array_equal(decode_image(saved(GREY, "TIFF", **pages)), GREY)


@pytest.mark.parametrize("size", [(13_000, 13_000), (60_000, 60_000), (32_001, 10)])
def test_a_huge_image_is_refused_by_its_header_alone(size):
    content = saved(GREY)
    header = b"IHDR" + struct.pack(">II", *size) + content[24:29]
    content = content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    with pytest.raises(UnusableImage, match="limit of 150,000,000 pixels"):
        decode_image(content)


@pytest.mark.parametrize(
    "format", ["PNG", "TIFF", "JPEG", "BMP", "GIF", "WEBP", "AVIF", "JPEG2000"]
)
def test_a_truncated_file_is_unreadable(format):
    content = saved(GREY, format)
    with pytest.raises(UnusableImage, match="unreadable image"):
        decode_image(content[: len(content) // 2])


def heic(*images, exif=None, **options):
    file = pillow_heif.HeifFile()
    for image in images:
        file.add_from_pillow(Image.fromarray(image).convert("RGB"))
    file.save(buffer := io.BytesIO(), quality=95, exif=exif, **options)
    return buffer.getvalue()


def is_close(image, original):
    return image.shape == original.shape and np.abs(image.astype(int) - original).mean() < 3


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (6, 1), (3, 2), (8, 3)])
def test_a_heic_is_turned_once(orientation, turns):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    content = heic(np.rot90(GREY, turns), exif=exif.tobytes())
    assert (b"irot" in content) == bool(turns)
    assert is_close(decode_image(content), GREY)


def test_a_phone_s_file_gives_only_its_primary_image():
    assert is_close(decode_image(heic(~GREY, GREY, primary_index=1, thumbnails=[32])), GREY)
    extra = {"save_all": True, "append_images": [Image.fromarray(~GREY)], "quality": 95}
    assert is_close(decode_image(saved(GREY, "MPO", **extra)), GREY)


NOISY = np.tile(word(), (4, 3))
HALF_WRITTEN = {
    "JPEG with its end marker": lambda: saved(NOISY, "JPEG")[:-4000] + b"\xff\xd9",
    "WebP ending in zeros": lambda: saved(NOISY, "WEBP")[:-4000] + bytes(4000),
    "AVIF ending in zeros": lambda: saved(NOISY, "AVIF")[:-1000] + bytes(1000),
    "HEIC ending in zeros": lambda: heic(NOISY)[:-4000] + bytes(4000),
    "HEIC": lambda: heic(NOISY)[:-4000],
}


@pytest.mark.parametrize("encode", HALF_WRITTEN.values(), ids=HALF_WRITTEN)
def test_a_half_written_file_is_not_decoded_in_part(encode):
    with pytest.raises(UnusableImage, match="truncated or damaged"):
        decode_image(encode())


def test_a_jpeg_padded_with_mid_grey_is_whole():
    padded = np.pad(GREY, 32, constant_values=128)
    assert is_close(decode_image(saved(padded, "JPEG", quality=95)), padded)


NOT_IMAGES = {
    "an empty file": b"",
    "only zeros": bytes(5000),
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n",
    "failed download": b"\n<!DOCTYPE html><title>403</title>",
    "SVG": b'<?xml version="1.0"?>\n<svg/>',
    "cloud placeholder": b"bplist00\xd3\x01",
    "camera RAW": b"\0\0\0\x18ftypcrx \0\0\0\x01crx isom",
    "DjVu": b"AT&TFORM\0\0\0\x10DJVU",
    "JPEG XL": b"\0\0\0\x0cJXL \r\n\x87\n",
    "Office": b"PK\x03\x04" + bytes(26) + b"[Content_Types].xml",
    "unpack it": b"PK\x03\x04" + bytes(26) + b"scans/a.pdf%PDF-1.4",
    "a text file": b"not an image",
    "unknown format": bytes(range(1, 200)),
}


@pytest.mark.parametrize("cause", NOT_IMAGES)
def test_a_file_that_is_no_image_is_told_what_it_is(cause):
    with pytest.raises(UnusableImage, match=cause):
        decode_image(NOT_IMAGES[cause])


def scanned(levels, noise, quality=None):
    grainy = levels + np.random.default_rng(0).normal(0, noise, levels.shape)
    image = grainy.round().clip(0, 255).astype(np.uint8)
    return decode_image(saved(image, "JPEG", quality=quality)) if quality else image


def faint(image):
    """An eighth of the contrast, in noise."""
    return scanned(235 - (255 - image) / 8, 2)


@pytest.mark.parametrize("quality", [None, 90, 75])
@pytest.mark.parametrize("noise", [0, 2, 6, 12])
@pytest.mark.parametrize("paper", [255, 225, np.linspace(200, 240, 300)], ids=range(3))
def test_empty_paper_is_blank_and_faint_ink_is_not(paper, noise, quality):
    assert is_blank(scanned(np.full((200, 300), paper), noise, quality))
    assert not is_blank(scanned(235 - (255 - GREY) / 8, 2, quality))


def test_a_tight_crop_of_a_pale_dot_is_ink():
    assert not is_blank(np.array([[183, 170], [165, 153]], np.uint8))


def test_real_handwriting_is_never_blank_even_when_faint(real_data):
    for reader in Ahawp(path=real_data / "ahawp"), Iam(path=real_data / "iam50", unit="sentences"):
        for sample in reader.listing().samples[::40]:
            assert not is_blank(faint(reader.image(sample))), sample.name


DECODE_IN_A_PROGRAM = """
import logging, sys, warnings
import cv2, joblib.externals.loky, numpy, PIL.Image, PIL.ImageFile, pillow_heif, pypdfium2

def state():
    root = logging.getLogger()
    loggers = [each for each in root.manager.loggerDict.values() if hasattr(each, "level")]
    levels = {each.name: each.level for each in [root, *loggers] if each.level}
    pillow = PIL.Image.MAX_IMAGE_PIXELS, PIL.ImageFile.LOAD_TRUNCATED_IMAGES
    return [*warnings.filters], pillow, "HEIF" in PIL.Image.OPEN, levels, [*root.handlers]

before = state()
from pathlib import Path
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers.own import Folder

dataset = load_dataset(Folder(path=sys.argv[1]), Path(sys.argv[1]), keep=False)
assert (len(dataset.samples), len(dataset.skipped)) == (4, 1)
assert state() == before, (state(), before)
"""


def test_importing_and_decoding_leave_the_caller_s_warnings_logging_and_pillow_alone(tmp_path):
    files = {
        "a/1.png": saved(word(0)),
        "a/2.tif": saved(word(1), "TIFF"),
        "b/3.pdf": scans_as_pdf([word(2)]),
        "b/4.heic": heic(word(3)),
        "b/5.png": saved(word(4))[:200],
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    subprocess.run([sys.executable, "-c", DECODE_IN_A_PROGRAM, tmp_path], check=True)


def test_pillow_s_warnings_are_hidden_only_while_decoding(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", GREY.size - 1)
    with warnings.catch_warnings(action="error"):
        assert np.array_equal(decode_image(saved(GREY)), GREY)
        with pytest.raises(Image.DecompressionBombWarning):
            Image.open(io.BytesIO(saved(GREY)))
