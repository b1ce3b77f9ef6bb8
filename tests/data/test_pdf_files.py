import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from tests.documents import pdf, pdf_image, pdf_page, saved, scanned_page, scans_as_pdf, stream
from tests.folders import word
from writerid_bench.data.formats.image_files import UnusableImage, decode_image, scans_in

SCAN = cv2.resize(word(), (600, 300)) - np.random.default_rng(0).integers(0, 3, (300, 600), "u1")
"""144 by 72 points at 300 dpi. Its noise shows any resampling."""
WHOLE_PAGE = "q 144 0 0 72 0 0 cm /X0 Do Q"
INK = "2 w 10 10 m 20 60 30 60 40 10 c 50 60 60 60 70 10 c S"


@pytest.mark.parametrize("dpi", [72, 96, 150, 203, 300, 600])
def test_a_lossless_scan_has_the_pixels_of_its_png(dpi):
    colour = np.dstack([SCAN, SCAN // 2, SCAN // 3])[:, :-7]
    for scan in SCAN, colour:
        assert np.array_equal(decode_image(pdf(scanned_page(scan, dpi))), decode_image(saved(scan)))


def test_the_pdfs_that_pillow_writes_give_their_images():
    assert np.array_equal(
        decode_image(saved(SCAN > 128, "PDF", resolution=200)), (SCAN > 128) * 255
    )
    assert np.array_equal(decode_image(saved(SCAN, "PDF")), decode_image(saved(SCAN, "JPEG")))


@pytest.mark.parametrize("turns", range(4))
def test_a_page_is_turned_by_its_rotation(turns):
    drawing, entries = "144 0 0 72 31.3 50.7 cm /X0 Do", f"/Rotate {90 * turns}"
    page = pdf_page((200, 300), drawing, pdf_image(np.rot90(SCAN, 2)), entries=entries)
    assert np.array_equal(decode_image(pdf(page)), np.rot90(SCAN, 2 - turns))


FORM = stream(b"72 0 0 36 0 0 cm /X0 Do", "/Subtype /Form /BBox [0 0 72 36] /Matrix [1 0 0 1 3 4]")
ONLY_THE_SCAN = {
    "OCR text": scanned_page(SCAN, over="BT 3 Tr /F 30 Tf 9 9 Td (hand) Tj ET"),
    "white sheet": pdf_page((595, 842), f"1 g 0 0 595 842 re f {WHOLE_PAGE}", pdf_image(SCAN)),
    "rounded page size": pdf_page((143.5, 72.4), WHOLE_PAGE, pdf_image(SCAN)),
    "stored sideways": pdf_page((144, 72), "0 -72 144 0 0 72 cm /X0 Do", pdf_image(np.rot90(SCAN))),
    "in a form": pdf_page((200, 200), "2 0 0 2 5 5 cm /X1 Do", pdf_image(SCAN), FORM),
    "in bands": pdf_page(
        (144, 72),
        "q 144 0 0 48 0 24 cm /X0 Do Q 144 0 0 24 0 0 cm /X1 Do",
        *map(pdf_image, (SCAN[:200], SCAN[200:])),
    ),
}


@pytest.mark.parametrize("page", ONLY_THE_SCAN.values(), ids=ONLY_THE_SCAN)
def test_how_a_scan_is_placed_changes_no_pixel(page):
    assert np.array_equal(decode_image(pdf(page)), SCAN)


def test_what_is_cropped_or_covered_stays_hidden():
    cropped = scanned_page(SCAN, entries="/CropBox [0 0 72 48]")
    assert np.array_equal(decode_image(pdf(cropped)), SCAN[100:, :300])
    covered = decode_image(pdf(scanned_page(SCAN, over="0 0 72 72 re f")))
    assert not covered[:, :300].any()
    assert np.array_equal(covered[:, 301:], SCAN[:, 301:])


def test_a_layered_scan_has_the_resolution_of_its_finest_layer():
    paper, ink = pdf_image(np.full((50, 100), 230, np.uint8)), pdf_image(SCAN > 128)
    page = pdf_page((108, 54), "108 0 0 54 0 0 cm /X0 Do /X1 Do", paper, ink)
    assert np.array_equal(decode_image(pdf(page)), (SCAN > 128) * 230)


PAPER = pdf_image(np.full((36, 72), 240, np.uint8))
ANNOTATION = "/Annots [<< /Subtype /Ink /Rect [0 0 144 72] /C [0 0 0] /InkList [[9 9 70 60]] >>]"
VECTOR_INK = {
    "alone": pdf_page((144, 72), INK),
    "beside a logo": pdf_page((144, 72), f"{INK} 8 0 0 4 130 60 cm /X0 Do", PAPER),
    "on a coarse background": pdf_page((144, 72), f"{WHOLE_PAGE} {INK}", PAPER),
    "as an annotation": pdf_page((144, 72), WHOLE_PAGE, PAPER, entries=ANNOTATION),
}


@pytest.mark.parametrize("page", VECTOR_INK.values(), ids=VECTOR_INK)
def test_vector_ink_is_rendered_at_300_dpi(page):
    image = decode_image(pdf(page))
    assert (image.shape, image.min()) == ((300, 600), 0)


def test_threads_can_read_several_pdfs_at_once():
    scans = [word(writer, page) for writer in range(4) for page in range(3)]
    files = [scans_as_pdf(scans[start : start + 3]) for start in range(0, 12, 3)] * 10
    with ThreadPoolExecutor(8) as pool:
        read = list(pool.map(lambda file: [page().image for page in scans_in(file)], files))
    pairs = zip((image for pages in read for image in pages), scans * 10, strict=True)
    assert all(np.array_equal(*pair) for pair in pairs)


def test_reading_a_pdf_prints_nothing_at_exit():
    code = (
        "import sys; from writerid_bench.data.formats.image_files import decode_image\n"
        "decode_image(sys.stdin.buffer.read())"
    )
    content = scans_as_pdf([SCAN])
    ended = subprocess.run([sys.executable, "-c", code], input=content, capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")


DEFLATED, JPEG = zlib.compress(SCAN.tobytes()), saved(SCAN, "JPEG")
PASSWORD = (
    f"/ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> "
    f"/U <{'2' * 64}> >>"
)
REFUSED = {
    "password-protected": pdf(scanned_page(SCAN), trailer=PASSWORD),
    "truncated or damaged PDF": scans_as_pdf([SCAN, SCAN])[:-3000],
    "damaged PDF": b"%PDF-1.4\nnothing\n%%EOF\n",
    "unreadable image": pdf(scanned_page(SCAN, data=DEFLATED[:-3000])),
    "image, truncated": pdf(
        scanned_page(SCAN, data=JPEG[:-3000] + b"\xff\xd9", compression="DCTDecode")
    ),
    "limit of 150,000,000 pixels": pdf(pdf_page((14_000, 14_000), INK)),
    "limit of 2,000 pages": pdf(*[pdf_page((9, 9), "")] * 2001),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_an_unusable_pdf_gets_its_cause(cause):
    with pytest.raises(UnusableImage, match=cause):
        decode_image(REFUSED[cause])
