"""Opening PDFs with PDFium, one call at a time. No script, form or link is ever acted on."""

import atexit
import io
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pypdfium2 as pdfium  # type: ignore[import-untyped]

from writerid_bench.arrays import Image
from writerid_bench.data.grey_levels import JPEG_END, decode_picture, grey_levels
from writerid_bench.data.pdf_rendering import render
from writerid_bench.data.unusable import DAMAGED, UnusableImage, check_size, reporting_damage

DAMAGED_PDF = "a truncated or damaged PDF; copy it again, or save a new copy from a PDF viewer"
LOCKED_PDF = "a password-protected PDF; open it and save a copy without the password"
END_WITHIN = 65_536
LATE_HEIGHT = b"\xff\xdc\x00\x04"
"""The JPEG marker by which sheet-fed scanners give the height last. PDFium reads it; Pillow not."""


@dataclass(frozen=True, eq=False)
class _Pdf:
    """One reading of a file. It equals no other, since the file may have changed in between."""

    source: Path | bytes


# PDFium is not thread-safe, even across documents. So its objects are made, used and closed
# under this lock, and none is left to the garbage collector, which runs in any thread.
_lock = threading.RLock()
_last_opened: dict[_Pdf, pdfium.PdfDocument] = {}


def pdf_pages(source: Path | bytes) -> list[Callable[[], Image]]:
    """A function that renders each page."""
    # PDFium would show what is left of a truncated file.
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream:
        stream.seek(max(0, stream.seek(0, io.SEEK_END) - END_WITHIN))
        if b"%%EOF" not in stream.read().rstrip(b"\0 \r\n")[-1024:]:
            raise UnusableImage(DAMAGED_PDF)
    with _document(pdf := _Pdf(source)) as document:
        return [partial(_decode, pdf, index) for index in range(len(document))]


@contextmanager
def _document(pdf: _Pdf) -> Iterator[pdfium.PdfDocument]:
    """Holds the lock. The last document stays open, so that it is parsed once for all its pages."""
    with _lock:
        try:
            if pdf not in _last_opened:
                _close_last()
                _last_opened[pdf] = pdfium.PdfDocument(pdf.source)
            yield _last_opened[pdf]
        except pdfium.PdfiumError as error:
            locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
            raise UnusableImage(LOCKED_PDF if locked else DAMAGED_PDF) from error


@atexit.register
def _close_last() -> None:
    """Also runs at exit, when pypdfium2 would print a line about any document still open."""
    with _lock:
        if _last_opened:
            _last_opened.popitem()[1].close()


def _decode(pdf: _Pdf, index: int) -> Image:
    with reporting_damage():
        with _document(pdf) as document, closing(document[index]) as page:
            images = page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])
            streams = [stream for image in images for stream in _compressed(image)]
            picture = render(page)
        for compression, data in streams:
            _check_whole(compression, data)
        return grey_levels(picture)


def _compressed(image: pdfium.PdfImage) -> Iterator[tuple[str, bytes]]:
    """The name and the data of an image's compression, where it can be checked."""
    check_size(*image.get_px_size())
    filters = image.get_filters()
    if filters[:1] == ["FlateDecode"]:
        yield filters[0], bytes(image.get_data())
    if filters[-1:] in (["DCTDecode"], ["JPXDecode"]):
        yield filters[-1], bytes(image.get_data(decode_simple=True))


def _check_whole(compression: str, data: bytes) -> None:
    """PDFium draws as much of a damaged image as it can, and reports nothing."""
    if compression == "FlateDecode":
        inflater = zlib.decompressobj()
        while not inflater.eof:
            if not inflater.decompress(data, 2**24) and not inflater.eof:
                raise UnusableImage(DAMAGED)
            data = inflater.unconsumed_tail
    elif JPEG_END not in data:
        raise UnusableImage(DAMAGED)
    elif compression == "DCTDecode" and LATE_HEIGHT not in data:
        decode_picture(data)
