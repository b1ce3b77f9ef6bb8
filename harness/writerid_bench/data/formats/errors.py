"""Why an image file cannot be used, and what to do about it.

A reason names no file or position, so that reports can group the files that share it.
"""

import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import cast

from PIL.Image import DecompressionBombError

MAX_PIXELS = 150_000_000
"""The largest image that is decoded, which is twice an A3 page at 600 dpi."""
MAX_SIDE = 32_000
"""OpenCV's remap, which warps images, takes no side of 32,767 or more."""
MAX_PAGES = 2_000

TOO_LARGE = f"over the limit of {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} a side; scale it down"
TOO_MANY_PAGES = f"over the limit of {MAX_PAGES:,} pages; divide it into several files"
DAMAGED = "unreadable image, truncated or damaged; copy or scan it again"
SAVE_AS = "which is not supported; save it as PNG, TIFF or PDF"
CAMERA_RAW = f"a camera RAW file, {SAVE_AS}"
UNKNOWN_FORMAT = f"an unknown format, {SAVE_AS}"

REASONS_BY_START = {
    rb"\Z": "an empty file; copy it again, or download it if it is kept in the cloud",
    rb"\0+\Z": "a file that starts with only zeros, as a failed copy does; copy it again",
    rb"version https://git-lfs": "a Git LFS pointer, not the image; run `git lfs pull`",
    rb"/annex/objects/": "a git-annex pointer, not the image; run `git annex get`",
    rb"bplist00": "a cloud placeholder, not the image; download the file to this computer",
    rb"L\0\0\0\x01\x14\x02|book\0\0\0\0mark": "a shortcut, not the image; copy the file it opens",
    rb"(?i)(\xef\xbb\xbf)?\s*(<[?!][^>]*>\s*)*<svg": f"an SVG drawing, {SAVE_AS}",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)": (
        "an HTML or XML page, as a failed download leaves; download the image again"
    ),
    rb"II\*\0.{4}CR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD|FOVb|.{4}ftypcrx|II.{4}HEAPCCDR": CAMERA_RAW,
    rb"AT&TFORM": "a DjVu file, which is not supported; convert it with `ddjvu -format=tiff`",
    rb"\xff\x0a|.{4}JXL ": "a JPEG XL file, which is not supported; convert it to PNG with `djxl`",
    rb"8BPS": f"a Photoshop file, {SAVE_AS}",
    rb"%!PS|\xc5\xd0\xd3\xc6": f"a PostScript file, {SAVE_AS}",
    rb"\xd0\xcf\x11\xe0|\{\\rtf|PK\x03\x04.{26}(\[Content_|_rels/|docProps/|word/|xl/|mimetype)": (
        "an Office document, not an image; save it as PDF"
    ),
    rb"PK\x03\x04|Rar!|7z\xbc\xaf|\x1f\x8b|.{257}ustar": "a ZIP or other archive; unpack it",
    rb".{4}ftyp(qt|mp4|isom)": "a video, not an image; save a frame of it as PNG",
    # These start the formats that are read, so it is the rest of the file that is wrong.
    rb"\x89PNG|\xff\xd8|II[*+]|MM\0|BM|GIF8|RIFF.{4}WEBP|.{4}(jP  |ftyp(avi|hei|mif1))": DAMAGED,
    rb"[^\0-\x08\x0e-\x1f]+\Z": "a text file, not an image; replace it with the scan",
}
DECODER_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, RuntimeError),
    *(OverflowError, struct.error, zlib.error),
)
IGNORE_PILLOW = ("ignore", None, Warning, re.compile(r"PIL\."), 0)
"""A warnings filter. Pillow's warnings, of large images and odd metadata, need no action."""


class UnusableImage(Exception):
    """A file or page that cannot be used. The message is the reason."""


def reason_for(start: bytes) -> str:
    """Say what a file that no decoder accepts really is, from its first bytes."""
    found = (why for magic, why in REASONS_BY_START.items() if re.match(magic, start, re.DOTALL))
    return next(found, UNKNOWN_FORMAT)


def check_size(width: int, height: int) -> None:
    """Raise `UnusableImage` if an image of this size is too large to decode."""
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise UnusableImage(TOO_LARGE)


@contextmanager
def guarded_decoding() -> Iterator[None]:
    """Turn decoders' errors into `UnusableImage`, and hide Pillow's warnings within the block."""
    # `catch_warnings` swaps the whole list, which is unsafe in threads. So each block adds one
    # entry of its own, and removes one.
    filters = cast(list[object], warnings.filters)
    filters.insert(0, IGNORE_PILLOW)
    try:
        yield
    except DecompressionBombError as error:
        raise UnusableImage(TOO_LARGE) from error
    except DECODER_ERRORS as error:
        raise UnusableImage(DAMAGED) from error
    finally:
        with suppress(ValueError):
            filters.remove(IGNORE_PILLOW)
