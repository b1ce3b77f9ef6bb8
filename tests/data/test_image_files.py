import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.folders import word
from writerid_bench.data.image_files import UnusableImage, decode_image
from writerid_bench.data.paper import is_blank
from writerid_bench.data.readers.ahawp import Ahawp
from writerid_bench.data.readers.iam import Iam

GREY = np.where(word() > 200, 255, word()).astype(np.uint8)
DEEP = GREY.astype(np.uint16)
MIN_IS_WHITE = {ExifTags.Base.PhotometricInterpretation: 0}


def saved(image, format="PNG", **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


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


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("size", [(13_000, 13_000), (60_000, 60_000), (32_001, 10)])
def test_a_huge_image_is_refused_by_its_header_alone(size):
    content = saved(GREY)
    header = b"IHDR" + struct.pack(">II", *size) + content[24:29]
    content = content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    with pytest.raises(UnusableImage, match="limit of 150,000,000 pixels"):
        decode_image(content)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "JPEG", "BMP"])
def test_a_truncated_file_is_unreadable(format):
    content = saved(GREY, format)
    with pytest.raises(UnusableImage, match="unreadable image"):
        decode_image(content[: len(content) // 2])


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
