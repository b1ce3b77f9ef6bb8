"""The contact sheet of `data check`: a row of samples per writer.

Beside a line or a page, it shows the handwriting that is found on it.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from writerid_bench.arrays import evenly_spaced_rows
from writerid_bench.data.dataset import Dataset
from writerid_bench.data.filters import natural_sorted
from writerid_bench.data.image_store import ImageStore
from writerid_bench.errors import InputError
from writerid_bench.imaging.normalisation import are_lines, levelled
from writerid_bench.imaging.segmentation import (
    SHORTEST_PAGE,
    WIDEST_WORD,
    handwriting_only,
    pieces_of,
)
from writerid_bench.keys import key_of_bytes
from writerid_bench.output_folders import renamed_into_place
from writerid_bench.protocols.groups import by_writer, group

MAX_WRITERS, MAX_WRITERS_OF_PAGES = 24, 12
WIDTH, GAP, CAPTION = 1600, 8, 20
MAX_COLUMNS, MIN_COLUMNS = 8, 3
MIN_ROW_HEIGHT, MAX_ROW_HEIGHT = 48, 280
BACKGROUND = (205, 215, 230)
"""The background is not grey, so that each image's edges and the tone of its paper show."""
PAIR_COLUMNS, MAX_PAGE_HEIGHT = 4, 560
OUTLINE = (0, 110, 255)
LEGEND = "Each sample is followed by its normalised image. Blue: the pieces. Red: what is left out."
CHECKSUM = "writerid-bench contact sheet"
"""The PNG text field that holds the checksum of a sheet's pixels. Version 0.1.0 wrote none."""


def refuse_to_replace(file: Path) -> None:
    """Raise `InputError` if the file exists and is anything but an unedited contact sheet."""
    _earlier_sheet(file)


def write_contact_sheet(dataset: Dataset, file: Path) -> None:
    """Draw the dataset's contact sheet into a PNG file. Only an unedited sheet is replaced."""
    _, height, width = np.quantile(dataset.images.boxes, 0.75, axis=0)
    sheet = _drawn(dataset, paired=width > WIDEST_WORD or height > SHORTEST_PAGE)
    earlier = _earlier_sheet(file)
    # Image editors drop the checksum, so a sheet without one may carry someone's notes. It is
    # replaced only if it is the workspace's own, or if it is just what that version drew.
    unchecked = earlier and CHECKSUM not in earlier.info and file.stem != dataset.fingerprint[:8]
    if earlier and unchecked and _checksum(earlier) != _checksum(_drawn(dataset, paired=False)):
        raise _refusal(file, "may have been edited since `data check` wrote it")
    (fields := PngInfo()).add_text(CHECKSUM, _checksum(sheet))
    sheet.save(content := io.BytesIO(), "PNG", pnginfo=fields)
    try:
        with renamed_into_place(file.resolve()) as scratch:
            scratch.write_bytes(content.getvalue())
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Give another --sheet.") from error


def _earlier_sheet(file: Path) -> Image.Image | None:
    """Return the contact sheet in the file, or None if there is no file. Refuse anything else."""
    # Pillow raises all of these on files that it cannot read.
    with suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        if not file.exists():
            return None
        if file.is_file():
            with Image.open(file, formats=["PNG"]) as image:
                if image.width == WIDTH and image.getpixel((0, 0)) == BACKGROUND:
                    if image.info.get(CHECKSUM) not in (None, _checksum(image)):
                        raise _refusal(file, "has been edited since `data check` wrote it")
                    return image.copy()
    raise _refusal(file, "exists and is not a contact sheet")


def _refusal(file: Path, cause: str) -> InputError:
    return InputError(f"{file} {cause}, so it is not replaced. Give --sheet a new file's name.")


def _checksum(sheet: Image.Image) -> str:
    return key_of_bytes(sheet.tobytes())


def _drawn(dataset: Dataset, *, paired: bool) -> Image.Image:
    rows_of = group(dataset.samples, by_writer)
    columns, width, height = _cells(dataset, paired)
    most = MAX_WRITERS_OF_PAGES if height > MAX_ROW_HEIGHT else MAX_WRITERS
    writers = _spaced(natural_sorted(rows_of), most)
    row_height = CAPTION + height + GAP
    sheet = Image.new("RGB", (WIDTH, GAP + len(writers) * row_height), BACKGROUND)
    # Pillow's own font has Latin letters only.
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 13)
    for number, writer in enumerate(writers):
        top, rows = GAP + number * row_height, rows_of[writer]
        caption = " ".join(f"{writer[:100]}: {len(rows):,} samples".split())
        ImageDraw.Draw(sheet).text((GAP, top), caption, "black", font)
        shown = dataset.images.take(np.array(_spaced(rows, columns // 2 if paired else columns)))
        images = (
            _pairs(shown, are_lines(dataset.images.shapes))
            if paired
            else map(Image.fromarray, shown)
        )
        for column, image in enumerate(images):
            image.thumbnail((width, height))
            sheet.paste(image, (GAP + column * (width + GAP), top + CAPTION))
    if paired:
        ImageDraw.Draw(sheet).text((WIDTH - GAP, GAP), LEGEND, "black", font, "ra")
    return sheet


def _pairs(images: ImageStore, by_writing: bool) -> Iterator[Image.Image]:
    """Yield each image, and then its normalised form with the pieces and the clutter marked."""
    for image, dpi in zip(images, images.dpi, strict=True):
        yield Image.fromarray(image)
        found = handwriting_only(page := levelled(image, dpi, by_writing=by_writing))
        red = np.where(found == page, page, 255).astype(np.uint8)
        drawn = Image.fromarray(np.dstack([red, page, page]))
        # The outlines must outlast the reduction to a cell.
        stroke = 1 + max(drawn.size) * PAIR_COLUMNS // WIDTH
        for rows, columns in pieces_of(found):
            box = columns.start, rows.start, columns.stop - 1, rows.stop - 1
            ImageDraw.Draw(drawn).rectangle(box, outline=OUTLINE, width=stroke)
        yield drawn


def _cells(dataset: Dataset, paired: bool) -> tuple[int, int, int]:
    """Return the number of columns and each cell's width and height, to suit the images' shape."""
    _, height, width = np.quantile(dataset.images.boxes, 0.75, axis=0)
    columns = int(np.clip(WIDTH / (MIN_ROW_HEIGHT * width / height), MIN_COLUMNS, MAX_COLUMNS))
    columns, tallest = (PAIR_COLUMNS, MAX_PAGE_HEIGHT) if paired else (columns, MAX_ROW_HEIGHT)
    cell = (WIDTH - GAP) // columns - GAP
    row_height = np.clip(min(1, cell / width) * height, MIN_ROW_HEIGHT, tallest)
    return columns, cell, int(row_height)


def _spaced[Item](items: Sequence[Item], most: int) -> list[Item]:
    return [items[at] for at in evenly_spaced_rows(len(items), most)]
