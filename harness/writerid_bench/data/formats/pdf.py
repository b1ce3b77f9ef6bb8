"""Rendering the pages of a PDF with PDFium. No script, form or link is ever acted on."""

import atexit
import io
import math
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import pypdfium2 as pdfium
from numpy.typing import NDArray
from pypdfium2 import PdfMatrix, raw

from writerid_bench.data.formats.errors import DAMAGED, UnusableImage, check_size, guarded_decoding
from writerid_bench.data.formats.pixels import JPEG_END, decode_picture, grey_levels
from writerid_bench.data.formats.resolution import Dpi, Scan

DAMAGED_PDF = "a truncated or damaged PDF; copy it again, or save a new copy from a PDF viewer"
LOCKED_PDF = "a password-protected PDF; open it and save a copy without the password"
END_WITHIN = 65_536
LATE_HEIGHT = b"\xff\xdc\x00\x04"
"""The JPEG marker by which sheet-fed scanners give the height last. PDFium reads it; Pillow not."""

POINTS_PER_INCH = 72
DEFAULT_DPI = 300
"""The resolution for a page that has no scan to take one from."""
COARSEST_LAYER_DPI = 199
"""A coarser image under ink or other layers is only their background."""
INSET = 0.1
"""How far images are shrunk, in pixels, since PDFium would round their edges outwards."""

PdfBox = NDArray[np.float64]
"""(2, 2): the top left and the bottom right corner, as x and y."""


@dataclass(frozen=True, eq=False)
class _Pdf:
    """One reading of a file. It equals no other, since the file may have changed in between."""

    source: Path | bytes


# PDFium is not thread-safe, even across documents. So its objects are made, used and closed
# under this lock, and none is left to the garbage collector, which runs in any thread.
_lock = threading.RLock()
_last_opened: dict[_Pdf, pdfium.PdfDocument] = {}


def pdf_pages(source: Path | bytes) -> list[Callable[[], Scan]]:
    """Return a rendering function for each page of a PDF, or raise `UnusableImage`."""
    # PDFium would show what is left of a truncated file.
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream:
        stream.seek(max(0, stream.seek(0, io.SEEK_END) - END_WITHIN))
        if b"%%EOF" not in stream.read().rstrip(b"\0 \r\n")[-1024:]:
            raise UnusableImage(DAMAGED_PDF)
    with _document(pdf := _Pdf(source)) as document:
        return [partial(_decode, pdf, index) for index in range(len(document))]


@contextmanager
def _document(pdf: _Pdf) -> Iterator[pdfium.PdfDocument]:
    """Open a PDF under the lock. It stays open until the next, to be parsed once for all pages."""
    with _lock:
        try:
            if pdf not in _last_opened:
                _close_last()
                _last_opened[pdf] = pdfium.PdfDocument(pdf.source)
            yield _last_opened[pdf]
        except pdfium.PdfiumError as error:
            locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
            raise UnusableImage(LOCKED_PDF if locked else DAMAGED_PDF) from error


@atexit.register
def _close_last() -> None:
    """Close the open document. At exit, pypdfium2 would otherwise print a line about it."""
    with _lock:
        if _last_opened:
            _last_opened.popitem()[1].close()


def _decode(pdf: _Pdf, index: int) -> Scan:
    with guarded_decoding():
        with _document(pdf) as document, closing(document[index]) as page:
            images = page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])
            streams = [stream for image in images for stream in _compressed(image)]
            picture, dpi = _render(page)
        for compression, data in streams:
            _check_whole(compression, data)
        return Scan(grey_levels(picture), dpi)


def _compressed(image: pdfium.PdfImage) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the data of an image's compression, where it can be checked."""
    check_size(*image.get_px_size())
    filters = image.get_filters()
    if filters[:1] == ["FlateDecode"]:
        yield filters[0], bytes(image.get_data())
    if filters[-1:] in (["DCTDecode"], ["JPXDecode"]):
        yield filters[-1], bytes(image.get_data(decode_simple=True))


def _check_whole(compression: str, data: bytes) -> None:
    """Refuse a damaged embedded image, of which PDFium would silently draw a part."""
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


@dataclass(frozen=True)
class _Layer:
    box: PdfBox
    scale: tuple[float, float]
    """Pixels per point, across and down."""


def _render(page: pdfium.PdfPage) -> tuple[PIL.Image.Image, Dpi]:
    """Draw all that a viewer shows, less any empty margin around the scan, at the scan's dpi."""
    page_box = np.array([(0, 0), page.get_size()], float)
    images = list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    scan = _scan_of(page, images, page_box) or _Layer(
        page_box, (DEFAULT_DPI / POINTS_PER_INCH,) * 2
    )
    # Page sizes are often rounded to whole points, which is not meant to crop the scan.
    page_box = np.where(np.abs(page_box - scan.box) < 1, scan.box, page_box)
    corner, far_corner = np.rint((page_box - scan.box[0]) * scan.scale)
    for image in images:
        across, down = (INSET / max(1, side) for side in image.get_px_size())
        inset = PdfMatrix(1 - 2 * across, 0, 0, 1 - 2 * down, across, down)
        image.set_matrix(inset.multiply(image.get_matrix()))
    to_pixels = PdfMatrix().translate(*-scan.box[0]).scale(*scan.scale).translate(*-corner)
    picture = _rasterise(page, to_pixels, *map(int, far_corner - corner))

    inner = np.rint((scan.box - scan.box[0]) * scan.scale - corner).clip(0, picture.size)
    left, top, right, bottom = map(int, inner.flat)
    margin = picture.copy()
    margin.paste(255, (left, top, right, bottom))
    is_empty = margin.getextrema() == (255, 255)
    dpi = scan.scale[0] * POINTS_PER_INCH, scan.scale[1] * POINTS_PER_INCH
    return picture.crop((left, top, right, bottom)) if is_empty else picture, dpi


def _scan_of(
    page: pdfium.PdfPage, images: list[pdfium.PdfImage], page_box: PdfBox
) -> _Layer | None:
    """Return the extent of the page's main images together, at the resolution of the finest."""
    scans = [scan for image in images if (scan := _locate_image(page, image, page_box))]
    if not scans:
        return None
    largest = max(_area(each.box) for each in scans)
    # A logo or a stamp does not set the resolution.
    main = [each for each in scans if _area(each.box) >= largest / 10]
    finest = max(main, key=lambda each: math.prod(each.scale))
    corners = np.concatenate([each.box for each in main])
    # Widened by whole pixels, to stay on the grid of the finest image.
    extent = np.array([corners.min(axis=0), corners.max(axis=0)]) - finest.box[0]
    box = finest.box[0] + np.rint(extent * finest.scale) / finest.scale

    has_ink = _has_vector_ink(page)
    if _area(box) < _area(page_box) / 4 and (has_ink or _has_visible_text(page)):
        return None
    layered = sum(_area(each.box) for each in main) > 1.5 * _area(box)
    if (has_ink or layered) and max(finest.scale) * POINTS_PER_INCH < COARSEST_LAYER_DPI:
        return None
    return _Layer(box, finest.scale)


def _locate_image(page: pdfium.PdfPage, image: pdfium.PdfImage, page_box: PdfBox) -> _Layer | None:
    """Return where an image lies, or None if none of it is on the page."""
    matrix, part = image.get_matrix(), image
    while part := part.container:
        matrix = matrix.multiply(part.get_matrix())
    left, bottom, right, top = page.get_bbox()
    as_shown = {
        0: PdfMatrix(1, 0, 0, -1, -left, top),
        90: PdfMatrix(0, 1, 1, 0, -bottom, -left),
        180: PdfMatrix(-1, 0, 0, 1, right, -bottom),
        270: PdfMatrix(0, -1, -1, 0, top, right),
    }
    matrix = matrix.multiply(as_shown[page.get_rotation()])
    box = np.reshape(matrix.on_rect(0, 0, 1, 1), (2, 2))
    width, height = image.get_px_size()
    if not (width * height and _area(box.clip(*page_box)) > 0):
        return None
    across = width / math.hypot(matrix.a, matrix.b)
    down = height / math.hypot(matrix.c, matrix.d)
    return _Layer(box, (across, down) if abs(matrix.a) >= abs(matrix.b) else (down, across))


def _area(box: PdfBox) -> float:
    return float(np.prod(box[1] - box[0]))


def _has_vector_ink(page: pdfium.PdfPage) -> bool:
    """Whether the page has an ink annotation, or a path that is more than a rectangle."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        raw.FPDFPage_CloseAnnot(annotation)
        if kind == raw.FPDF_ANNOT_INK:
            return True
    paths = page.get_objects([raw.FPDF_PAGEOBJ_PATH])
    return any(raw.FPDFPath_CountSegments(path) > 5 for path in paths)


def _has_visible_text(page: pdfium.PdfPage) -> bool:
    modes = map(raw.FPDFTextObj_GetTextRenderMode, page.get_objects([raw.FPDF_PAGEOBJ_TEXT]))
    return any(mode != raw.FPDF_TEXTRENDERMODE_INVISIBLE for mode in modes)


def _rasterise(
    page: pdfium.PdfPage, to_pixels: PdfMatrix, width: int, height: int
) -> PIL.Image.Image:
    check_size(width, height)
    # In colour, since PDFium's weights for grey are not those that other formats get.
    with closing(pdfium.PdfBitmap.new_native(width, height, raw.FPDFBitmap_BGR)) as bitmap:
        bitmap.fill_rect((255, 255, 255, 255), 0, 0, width, height)
        clip = raw.FS_RECTF(0, 0, width, height)
        raw.FPDF_RenderPageBitmapWithMatrix(bitmap, page, to_pixels.to_raw(), clip, raw.FPDF_ANNOT)
        picture: PIL.Image.Image = bitmap.to_pil().convert("L")
    return picture
