"""Rendering a PDF page on the pixel grid of its scan, so that the scan is not resampled.

Positions are in points from the top left corner of the page as it is shown, after its rotation.
"""

import math
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import PIL.Image
import pypdfium2 as pdfium  # type: ignore[import-untyped]
from numpy.typing import NDArray
from pypdfium2 import PdfMatrix, raw

from writerid_bench.data.unusable import check_size

POINTS_PER_INCH = 72
DEFAULT_DPI = 300
"""For a page with no scan to take the resolution from."""
COARSEST_LAYER_DPI = 199
"""A coarser image under ink or other layers is only their background."""
INSET = 0.1
"""In pixels. PDFium rounds an image's edges outwards, so a rounding error would stretch it."""

Box = NDArray[np.float64]
"""(2, 2): the top left and the bottom right corner, as x and y."""


@dataclass(frozen=True)
class _Scan:
    box: Box
    scale: tuple[float, float]
    """Pixels per point, across and down."""


def render(page: pdfium.PdfPage) -> PIL.Image.Image:
    """Draws all that a viewer shows, less any empty margin around the scan."""
    sheet = np.array([(0, 0), page.get_size()], float)
    images = list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    scan = _scan_of(page, images, sheet) or _Scan(sheet, (DEFAULT_DPI / POINTS_PER_INCH,) * 2)
    # Page sizes are often rounded to whole points, which is not meant to crop the scan.
    sheet = np.where(np.abs(sheet - scan.box) < 1, scan.box, sheet)
    corner, far_corner = np.rint((sheet - scan.box[0]) * scan.scale)
    for image in images:
        across, down = (INSET / max(1, side) for side in image.get_px_size())
        inset = PdfMatrix(1 - 2 * across, 0, 0, 1 - 2 * down, across, down)
        image.set_matrix(inset.multiply(image.get_matrix()))
    to_pixels = PdfMatrix().translate(*-scan.box[0]).scale(*scan.scale).translate(*-corner)
    picture = _draw(page, to_pixels, *map(int, far_corner - corner))

    inner = np.rint((scan.box - scan.box[0]) * scan.scale - corner).clip(0, picture.size)
    left, top, right, bottom = map(int, inner.flat)
    margin = picture.copy()
    margin.paste(255, (left, top, right, bottom))
    is_empty = margin.getextrema() == (255, 255)
    return picture.crop((left, top, right, bottom)) if is_empty else picture


def _scan_of(page: pdfium.PdfPage, images: list[pdfium.PdfImage], sheet: Box) -> _Scan | None:
    """The extent of the page's main images together, at the resolution of the finest."""
    placed = [scan for image in images if (scan := _placed(page, image, sheet))]
    if not placed:
        return None
    largest = max(_area(each.box) for each in placed)
    # A logo or a stamp does not set the resolution.
    main = [each for each in placed if _area(each.box) >= largest / 10]
    finest = max(main, key=lambda each: math.prod(each.scale))
    corners = np.concatenate([each.box for each in main])
    # Widened by whole pixels, to stay on the grid of the finest image.
    extent = np.array([corners.min(axis=0), corners.max(axis=0)]) - finest.box[0]
    box = finest.box[0] + np.rint(extent * finest.scale) / finest.scale

    has_ink = _has_vector_ink(page)
    if _area(box) < _area(sheet) / 4 and (has_ink or _has_visible_text(page)):
        return None
    layered = sum(_area(each.box) for each in main) > 1.5 * _area(box)
    if (has_ink or layered) and max(finest.scale) * POINTS_PER_INCH < COARSEST_LAYER_DPI:
        return None
    return _Scan(box, finest.scale)


def _placed(page: pdfium.PdfPage, image: pdfium.PdfImage, sheet: Box) -> _Scan | None:
    """Where an image lies, or None if none of it is on the page."""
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
    if not (width * height and _area(box.clip(*sheet)) > 0):
        return None
    across = width / math.hypot(matrix.a, matrix.b)
    down = height / math.hypot(matrix.c, matrix.d)
    return _Scan(box, (across, down) if abs(matrix.a) >= abs(matrix.b) else (down, across))


def _area(box: Box) -> float:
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


def _draw(page: pdfium.PdfPage, to_pixels: PdfMatrix, width: int, height: int) -> PIL.Image.Image:
    check_size(width, height)
    # In colour, since PDFium's weights for grey are not those that other formats get.
    with closing(pdfium.PdfBitmap.new_native(width, height, raw.FPDFBitmap_BGR)) as bitmap:
        bitmap.fill_rect((255, 255, 255, 255), 0, 0, width, height)
        clip = raw.FS_RECTF(0, 0, width, height)
        raw.FPDF_RenderPageBitmapWithMatrix(bitmap, page, to_pixels.to_raw(), clip, raw.FPDF_ANNOT)
        picture: PIL.Image.Image = bitmap.to_pil().convert("L")
    return picture
