"""Decoding one picture with Pillow, as grey levels on white paper."""

import io
import re

import numpy as np
import PIL.Image
from PIL import ImageOps

from writerid_bench.arrays import Image
from writerid_bench.data.formats.errors import (
    DAMAGED,
    UnusableImage,
    check_size,
    guarded_decoding,
    reason_for,
)
from writerid_bench.data.formats.resolution import Scan, tagged_dpi

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "PPM", "JPEG2000", "AVIF")
HEIC = re.compile(rb".{4}ftyp(.{4}){0,8}he[iv][cxms]", re.DOTALL)
SCANNER_BITS = (8, 10, 12, 14)
JPEG_END = b"\xff\xd9"
UNWRITTEN = bytes(512)


def decode_picture(content: bytes) -> Scan:
    """Decode the primary image of a file in any format but TIFF and PDF."""
    with guarded_decoding(), _opened(content) as image:
        check_size(*image.size)
        dpi, grey = tagged_dpi(image), grey_levels(image)
        if _is_incomplete(image, content, grey):
            raise UnusableImage(DAMAGED)
        return Scan(grey, dpi)


def grey_levels(image: PIL.Image.Image) -> Image:
    """Load an opened image, turned upright and with white paper behind any transparency."""
    check_size(*image.size)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in "IF":
        return _deep_grey(image)
    if image.has_transparency_data:
        paper = PIL.Image.new("RGBA", image.size, "white")
        image = PIL.Image.alpha_composite(paper, image.convert("RGBA"))
    return np.asarray(image if image.mode == "L" else image.convert("L"))


def _opened(content: bytes) -> PIL.Image.Image:
    if HEIC.match(content):
        from pillow_heif import HeifImageFile

        # libheif turns the image, and the plugin resets the EXIF orientation to match.
        return HeifImageFile(io.BytesIO(content))  # type: ignore[no-untyped-call]
    try:
        return PIL.Image.open(io.BytesIO(content), formats=FORMATS)
    except PIL.UnidentifiedImageError as error:
        raise UnusableImage(reason_for(content[:1024])) from error


def _is_incomplete(image: PIL.Image.Image, content: bytes, grey: Image) -> bool:
    """Whether the decoder has made up, without an error, a part that the file lacks."""
    if image.format in ("WEBP", "AVIF", "HEIF"):
        # An interrupted download leaves zeros at the end, but so does padded metadata.
        return content.endswith(UNWRITTEN) and UNWRITTEN not in image.info.get("exif", b"")
    if image.format in ("JPEG", "MPO") and 128 in grey[[0, 0, -1, -1], [0, -1, 0, -1]]:
        # libjpeg paints mid-grey from where the data ends. Only then do more data change anything.
        data, _, rest = content.rpartition(JPEG_END)
        longer = data + b"\x55" * 256 + JPEG_END + rest
        return bool(data) and not np.array_equal(grey_levels(_opened(longer)), grey)
    return False


def _deep_grey(image: PIL.Image.Image) -> Image:
    """Scale 16-bit and float images to 8 bits, guessing the depth from the brightest pixel."""
    levels = np.nan_to_num(np.asarray(image)).clip(0)
    if image.mode == "F" and levels.max() <= 1:
        levels = np.rint(levels * 255)
    used = int(levels.max()).bit_length()
    bits = next((bits for bits in SCANNER_BITS if bits >= used), max(used, 16))
    grey: Image = (levels // 2 ** (bits - 8)).astype(np.uint8)
    if "transparency" in image.info:
        grey[levels == image.info["transparency"]] = 255
    return grey
