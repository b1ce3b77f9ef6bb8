"""The pages of a TIFF, told apart from its thumbnails, masks and pyramid levels.

A TIFF is a chain of directories, each of which describes one image. Pillow reaches a directory
only through those before it, and stops at one that it cannot decode, such as a bare JPEG
thumbnail. So the chain is followed here, and Pillow is shown each page as if it were the first.
"""

import io
import mmap
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import PIL.Image
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2, TiffImageFile
from PIL.TiffTags import SHORT

from writerid_bench.arrays import Image
from writerid_bench.data.formats.errors import (
    CAMERA_RAW,
    DAMAGED,
    MAX_PAGES,
    TOO_MANY_PAGES,
    UnusableImage,
    check_size,
    guarded_decoding,
)
from writerid_bench.data.formats.pixels import grey_levels
from writerid_bench.data.formats.resolution import Scan, tagged_dpi

MAX_DIRECTORIES = 10 * MAX_PAGES
UNSUPPORTED = "a TIFF whose compression or pixel layout is not supported; save it as PNG"

# Values of the tags NewSubfileType, PhotometricInterpretation and Compression.
PREVIEW_OR_MASK = 0b101
MIN_IS_WHITE, RGB, MASK, LAB, SENSOR_DATA = 0, 2, 4, (8, 9), (32803, 34892)
UNCOMPRESSED, OLD_JPEG = 1, 6
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class _Layout:
    """How a classic TIFF or a BigTIFF stores its chain of directories."""

    pointer: struct.Struct
    """The offset of a directory. The header is twice this size, and ends with the first one."""
    count: struct.Struct
    entry_size: int


LAYOUTS = {
    b"II*\0": _Layout(struct.Struct("<I"), struct.Struct("<H"), 12),
    b"MM\0*": _Layout(struct.Struct(">I"), struct.Struct(">H"), 12),
    b"II+\0": _Layout(struct.Struct("<Q"), struct.Struct("<Q"), 20),
    b"MM\0+": _Layout(struct.Struct(">Q"), struct.Struct(">Q"), 20),
}


@dataclass(frozen=True)
class _Directory:
    offset: int
    width: int
    height: int
    auxiliary: bool
    """Whether it is marked as a preview or a mask."""
    tiled: bool

    @property
    def pixels(self) -> int:
        return self.width * self.height


class _MappedFile(mmap.mmap):
    """A file that Pillow takes for a `BytesIO`, so that it reads only the parts that it needs."""

    def getvalue(self) -> "_MappedFile":
        return self

    def fileno(self) -> int:
        raise io.UnsupportedOperation("the file on disk lacks the changes to this copy")

    def seek(self, position: int, whence: Any = io.SEEK_SET, /) -> None:
        super().seek(min(position, len(self)), whence)


def is_tiff(start: bytes) -> bool:
    """Whether a file that starts with these bytes is a TIFF or a BigTIFF."""
    return start[:4] in LAYOUTS


def has_one_directory(stream: IO[bytes]) -> bool:
    """Whether a TIFF holds only one image, which is found quickly, without parsing its tags."""
    with guarded_decoding():
        return len(_chain(stream)) == 1


def tiff_pages(source: Path | bytes) -> list[Callable[[], Scan]]:
    """Return a decoding function for each page of a TIFF, skipping previews and masks."""
    with guarded_decoding(), _private_copy(source) as stream:
        images = [image for offset in _chain(stream) if (image := _image_at(stream, offset))]
        marked_pages = [image for image in images if not image.auxiliary]
        pages: list[_Directory] = []
        for image in marked_pages or [max(images, key=lambda each: each.pixels)]:
            if pages and _is_preview(source, pages[-1], of=image):
                pages[-1] = image
            elif not (pages and _is_preview(source, image, of=pages[-1])):
                pages.append(image)
    return [partial(_decode, source, page.offset) for page in pages]


def _private_copy(source: Path | bytes) -> IO[bytes]:
    """Return the file's content as a stream, whose changes never reach the file."""
    if isinstance(source, bytes):
        return io.BytesIO(source)
    with source.open("rb") as file:
        return cast(IO[bytes], _MappedFile(file.fileno(), 0, access=mmap.ACCESS_COPY))


def _chain(stream: IO[bytes]) -> list[int]:
    """Return the offsets of a TIFF's top-level directories."""

    def read(number: struct.Struct, position: int) -> int:
        stream.seek(position)
        return int(number.unpack(stream.read(number.size))[0])

    layout = LAYOUTS[stream.read(4)]
    offsets: dict[int, None] = {}
    link = layout.pointer.size
    while (offset := read(layout.pointer, link)) and offset not in offsets:
        offsets[offset] = None
        link = offset + layout.count.size + read(layout.count, offset) * layout.entry_size
        if len(offsets) > MAX_DIRECTORIES:
            raise UnusableImage(TOO_MANY_PAGES)
    return list(offsets)


def _tags(stream: IO[bytes], offset: int) -> ImageFileDirectory_v2:
    stream.seek(0)
    header = stream.read(16)
    if header.startswith(b"MM\0+"):
        raise UnusableImage(UNSUPPORTED)
    tags = ImageFileDirectory_v2(header[: 2 * LAYOUTS[header[:4]].pointer.size])
    stream.seek(offset)
    tags.load(stream)
    sensor_data = tags.get(Tag.PhotometricInterpretation) in SENSOR_DATA
    if sensor_data or Tag.DNGVersion in tags or header[8:11] == b"CR\x02":
        raise UnusableImage(CAMERA_RAW)
    return tags


def _image_at(stream: IO[bytes], offset: int) -> _Directory | None:
    """Return the largest image of a directory and its children. The parent may be a thumbnail."""
    family = {offset: _tags(stream, offset)}
    children = np.atleast_1d(family[offset].get(Tag.SubIFDs, ()))[:16].tolist()
    family |= {child: _tags(stream, child) for child in children}
    images = [
        _Directory(
            start,
            int(tags[Tag.ImageWidth]),
            int(tags[Tag.ImageLength]),
            auxiliary=bool(tags.get(Tag.NewSubfileType, 0) & PREVIEW_OR_MASK)
            or tags.get(Tag.SubfileType) == 2
            or tags.get(Tag.PhotometricInterpretation) == MASK,
            tiled=Tag.TileWidth in tags,
        )
        for start, tags in family.items()
        if Tag.ImageWidth in tags
    ]
    return max(images, key=lambda image: image.pixels, default=None)


def _is_preview(source: Path | bytes, small: _Directory, *, of: _Directory) -> bool:
    """Whether an unmarked image is a smaller copy of its neighbour."""
    if small.width >= of.width or small.height >= of.height:
        return False
    if max(small.width, small.height) <= 256 and min(of.width, of.height) >= 1000:
        return True
    # Either side may have been rounded by a pixel.
    if abs(small.width * of.height - small.height * of.width) > of.width + of.height:
        return False
    if of.tiled or 5 * small.width <= of.width:
        return True
    # It may as well be another page, scanned at a lower resolution.
    size, box = (small.width // 4 + 1, small.height // 4 + 1), PIL.Image.Resampling.BOX
    try:
        both = [PIL.Image.fromarray(_decode(source, each.offset).image) for each in (small, of)]
    except UnusableImage:
        return False
    levels = [np.asarray(each.resize(size, box)).ravel() for each in both]
    with np.errstate(invalid="ignore", divide="ignore"):
        return bool(np.corrcoef(levels)[0, 1] > 0.9)


def _decode(source: Path | bytes, offset: int) -> Scan:
    with guarded_decoding(), _private_copy(source) as stream:
        image = _opened(stream, offset)
        dpi = tagged_dpi(image)
        return Scan(_grey(image, partial(_opened, stream, offset)), dpi)


def _grey(image: TiffImageFile, open_again: Callable[[], TiffImageFile]) -> Image:
    colours = image.tag_v2.get(Tag.PhotometricInterpretation)
    if colours in LAB:
        return np.asarray(image.getchannel(0).point(_grey_of_lightness()))
    grey = grey_levels(image)
    if image.mode == "RGB" and 16 in image.tag_v2.get(Tag.BitsPerSample, ()) and grey.max() < 64:
        return _grey_of_low_bits(image, open_again())
    # Pillow inverts a min-is-white TIFF only up to 8 bits.
    return ~grey if colours == MIN_IS_WHITE and image.mode[0] in "IF" else grey


def _opened(stream: IO[bytes], offset: int) -> TiffImageFile:
    """Make a directory the first of the stream, and open it with Pillow."""
    stream.seek(0)
    pointer = (layout := LAYOUTS[stream.read(4)]).pointer
    if stream.read(pointer.size * 2 - 4)[-pointer.size :] != (link := pointer.pack(offset)):
        stream.seek(pointer.size)
        stream.write(link)
    stream.seek(0)
    try:
        image = TiffImageFile(stream)
    except SyntaxError as error:
        _check_storage(stream, tags := _tags(stream, offset))
        colours = tags.get(Tag.PhotometricInterpretation)
        if colours not in LAB or tags.get(Tag.SamplesPerPixel) != 3:
            raise UnusableImage(UNSUPPORTED) from error
        # Pillow knows only 8-bit CIELAB. Read as RGB, the other kinds still have L* first.
        _relabel_as_rgb(stream, layout, offset)
        image = _opened(stream, offset)
        image.tag_v2[Tag.PhotometricInterpretation] = colours
    check_size(*image.size)
    _check_storage(stream, image.tag_v2)
    return image


def _relabel_as_rgb(stream: IO[bytes], layout: _Layout, offset: int) -> None:
    """Overwrite a directory's PhotometricInterpretation entry with one SHORT that says RGB."""
    order, count = layout.pointer.format[0], layout.pointer.format[1]
    entry = struct.pack(f"{order}HH{count}H", Tag.PhotometricInterpretation, SHORT, 1, RGB)
    stream.seek(offset)
    for number in range(layout.count.unpack(stream.read(layout.count.size))[0]):
        stream.seek(start := offset + layout.count.size + number * layout.entry_size)
        if stream.read(2) == entry[:2]:
            stream.seek(start)
            stream.write(entry)


def _check_storage(stream: IO[bytes], tags: ImageFileDirectory_v2) -> None:
    """Refuse the pixel data that Pillow would misread without an error."""
    stream.seek(0, io.SEEK_END)
    starts = tags.get(Tag.StripOffsets) or tags.get(Tag.TileOffsets, ())
    sizes = tags.get(Tag.StripByteCounts) or tags.get(Tag.TileByteCounts, ())
    compression = tags.get(Tag.Compression, UNCOMPRESSED)
    end = max(map(sum, zip(starts, sizes, strict=False)), default=0)
    # Old writers give wrong sizes for these two, whose decoders do without them.
    if compression not in (UNCOMPRESSED, OLD_JPEG) and end > stream.tell():
        raise UnusableImage(DAMAGED)
    if not starts and compression != OLD_JPEG:
        raise UnusableImage(DAMAGED)
    in_planes = tags.get(Tag.PlanarConfiguration) == 2 and tags.get(Tag.SamplesPerPixel, 1) > 1
    if in_planes and compression == UNCOMPRESSED and 16 in tags.get(Tag.BitsPerSample, ()):
        raise UnusableImage(UNSUPPORTED)


def _grey_of_low_bits(loaded: TiffImageFile, again: TiffImageFile) -> Image:
    """Scale colour that fills only part of its 16 bits, of which Pillow keeps the high 8.

    Reading the image again in the opposite byte order gives the low 8.
    """
    opposite = {"L": "B", "B": "L", "N": "B" if sys.byteorder == "little" else "L"}
    for number, tile in enumerate(again.tile):
        mode, *others = cast(tuple[str, ...], tile.args)
        again.tile[number] = tile._replace(args=(mode[:-1] + opposite[mode[-1]], *others))
    levels = np.asarray(loaded) * np.float32(256) + np.asarray(again)
    return grey_levels(PIL.Image.fromarray(np.rint(levels @ LUMA).astype(np.uint16)))


def _grey_of_lightness() -> list[int]:
    """Return the sRGB grey of each 8-bit L*, by CIE 15 and IEC 61966-2-1."""
    lightness = np.linspace(0, 100, 256)
    luminance = np.where(lightness > 8, ((lightness + 16) / 116) ** 3, lightness / 903.3)
    curve = 1.055 * luminance ** (1 / 2.4) - 0.055
    return [round(255 * grey) for grey in np.where(luminance > 0.0031308, curve, 12.92 * luminance)]
