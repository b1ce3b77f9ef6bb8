"""TIFFs and PDFs built byte by byte, in layouts that Pillow does not write."""

import io
import struct
import zlib

import numpy as np
from PIL import Image


def saved(image, format="PNG", **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def directory(pixels, tags=(), deflate=True):
    """The tags of one TIFF image. Bytes, and lists of directories, stand for their offsets."""
    channels = 1 if pixels.ndim == 2 else pixels.shape[2]
    data = zlib.compress(pixels.tobytes()) if deflate else pixels.tobytes()
    size = {256: pixels.shape[1], 257: pixels.shape[0], 258: 8 * pixels.itemsize, 277: channels}
    storage = {259: 8 if deflate else 1, 262: 1 if channels == 1 else 2, 273: data, 279: len(data)}
    return size | storage | dict(tags)


def jpeg_thumbnail(pixels):
    """A directory with no width or height, as CVL's pages have."""
    data = saved(pixels[::4, ::4], "JPEG")
    return {259: 6, 513: data, 514: len(data)}


def tiff(*directories):
    content = bytearray(b"II*\0\0\0\0\0")

    def write(tags):
        start = len(content)
        content.extend(struct.pack("<H", len(tags)) + bytes(12 * len(tags) + 4))
        for row, (tag, value) in enumerate(sorted(tags.items())):
            if isinstance(value, bytes):
                value, _ = len(content), content.extend(value + bytes(len(value) % 2))
            elif isinstance(value, list):
                value = write(value[0])
            struct.pack_into("<HHII", content, start + 2 + 12 * row, tag, 4, 1, value)
        return start

    link = 4
    for tags in directories:
        start = write(tags)
        struct.pack_into("<I", content, link, start)
        link = start + 2 + 12 * len(tags)
    return bytes(content)


def stream(data, entries=""):
    return f"<< {entries} /Length {len(data)} >>\nstream\n".encode() + data + b"\nendstream"


def pdf_image(pixels, data=None, compression="FlateDecode"):
    colours = "/ColorSpace /DeviceRGB" if pixels.ndim == 3 else "/ColorSpace /DeviceGray"
    kind, raw = f"{colours} /BitsPerComponent 8", pixels
    if pixels.dtype == bool:
        kind, raw = "/ImageMask true", np.packbits(pixels, axis=1)
    size = f"/Width {pixels.shape[1]} /Height {pixels.shape[0]}"
    entries = f"/Subtype /Image {size} {kind} /Filter /{compression}"
    return stream(data or zlib.compress(raw.tobytes()), entries)


def pdf_page(size, drawing, *objects, entries=""):
    """The drawing calls its images and forms /X0, /X1 and so on."""
    return size, drawing, objects, entries


def scanned_page(pixels, dpi=300, over="", entries="", **encoding):
    height, width = (round(side * 72 / dpi, 2) for side in pixels.shape[:2])
    drawing = f"q {width} 0 0 {height} 0 0 cm /X0 Do Q {over}"
    return pdf_page((width, height), drawing, pdf_image(pixels, **encoding), entries=entries)


def pdf(*pages, trailer=""):
    objects, kids = [b"<< /Type /Catalog /Pages 2 0 R >>", b""], []

    def add(body):
        objects.append(body)
        return f"{len(objects)} 0 R"

    font = "/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
    for (width, height), drawing, used, entries in pages:
        names = " ".join(f"/X{number} {add(each)}" for number, each in enumerate(used))
        page = (
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {width} {height}] {entries} /Resources "
            f"<< /XObject << {names} >> {font} >> /Contents {add(stream(drawing.encode()))} >>"
        )
        kids.append(add(page.encode()))
    objects[1] = f"<< /Type /Pages /Count {len(kids)} /Kids [{' '.join(kids)}] >>".encode()
    content, table = bytearray(b"%PDF-1.4\n"), f"xref\n0 {len(objects) + 1}\n{0:010} 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(content):010} 00000 n \n"
        content += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\nstartxref\n"
    return bytes(content) + f"{table}{end}{len(content)}\n%%EOF\n".encode()


def scans_as_pdf(images):
    return pdf(*map(scanned_page, images))


def scans_as_tiff(images):
    return tiff(*map(directory, images))
