"""Image files as grey levels on white paper, whatever their format."""

import io
import warnings
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ExifTags, ImageOps, ImageSequence
from PIL.TiffImagePlugin import TiffImageFile

from writerid_bench.arrays import Image

MOST_PIXELS = 150_000_000
"""Twice an A3 page at 600 dpi."""
LONGEST_SIDE = 32_000
"""OpenCV's remap, which warps images, takes no side of 32,767 or more."""
TOO_LARGE = f"over the limit of {MOST_PIXELS:,} pixels, or {LONGEST_SIDE:,} a side; scale it down"
FORMATS = ("PNG", "TIFF", "JPEG", "BMP", "GIF", "WEBP", "PPM", "JPEG2000", "AVIF")
SCANNER_BITS = (8, 10, 12, 14)
DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, KeyError, RuntimeError)
"""What Pillow's decoders raise on a damaged file."""

# Its warnings, of large images and odd metadata, name no file and need no action.
warnings.filterwarnings("ignore", module=r"PIL\.")


class UnusableImage(Exception):
    """The message is the reason."""


def file_content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except FileNotFoundError as error:
        raise UnusableImage("no such file") from error
    except OSError as error:
        raise UnusableImage(f"unreadable file: {error.strerror}") from error


def decode_image(content: bytes) -> Image:
    try:
        with PIL.Image.open(io.BytesIO(content), formats=FORMATS) as image:
            _check_header(image)
            ImageOps.exif_transpose(image, in_place=True)
            return _deep_grey(image) if image.mode[0] in "IF" else _grey(image)
    except PIL.Image.DecompressionBombError as error:
        raise UnusableImage(TOO_LARGE) from error
    except DAMAGE as error:
        raise UnusableImage("unreadable image") from error


def _check_header(image: PIL.Image.Image) -> None:
    if image.width * image.height > MOST_PIXELS or max(image.size) > LONGEST_SIDE:
        raise UnusableImage(TOO_LARGE)
    if isinstance(image, TiffImageFile) and image.is_animated:
        # The lowest bit marks a preview of another frame.
        kinds = [
            image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) for _ in ImageSequence.Iterator(image)
        ]
        pages = [frame for frame, kind in enumerate(kinds) if not kind & 1]
        if pages != [0]:
            raise UnusableImage("a TIFF of several pages; save each as a file of its own")
        image.seek(0)


def _grey(image: PIL.Image.Image) -> Image:
    if image.has_transparency_data:
        paper = PIL.Image.new("RGBA", image.size, "white")
        image = PIL.Image.alpha_composite(paper, image.convert("RGBA"))
    return np.asarray(image if image.mode == "L" else image.convert("L"))


def _deep_grey(image: PIL.Image.Image) -> Image:
    """Pillow would clip these at 255. Scanners put 12 bits in 16, so the paper gives the depth."""
    levels = np.nan_to_num(np.asarray(image)).clip(0)
    if image.mode == "F" and levels.max() <= 1:
        levels = np.rint(levels * 255)
    used = int(levels.max()).bit_length()
    bits = next((bits for bits in SCANNER_BITS if bits >= used), max(used, 16))
    grey: Image = (levels // 2 ** (bits - 8)).astype(np.uint8)
    if "transparency" in image.info:
        grey[levels == image.info["transparency"]] = 255
    # Pillow inverts a min-is-white TIFF only up to 8 bits.
    tags = image.tag_v2 if isinstance(image, TiffImageFile) else {}
    return ~grey if tags.get(ExifTags.Base.PhotometricInterpretation) == 0 else grey
