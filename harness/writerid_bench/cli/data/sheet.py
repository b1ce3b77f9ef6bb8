"""A contact sheet: a row of samples for each of some writers, as the methods will see them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from writerid_bench.arrays import spread_rows
from writerid_bench.data.dataset import Dataset
from writerid_bench.data.filters import in_order
from writerid_bench.errors import InputError
from writerid_bench.files import written_by_rename
from writerid_bench.protocols.groups import by_writer, group

MOST_WRITERS = 24
WIDTH, GAP, CAPTION = 1600, 8, 20
MOST_COLUMNS, FEWEST_COLUMNS = 8, 3
LOWEST_ROW, HIGHEST_ROW = 48, 280
BACKGROUND = (205, 215, 230)
"""Not a grey, so that each image's edges and the tone of its paper show."""

Item = TypeVar("Item")


def write_contact_sheet(dataset: Dataset, file: Path) -> None:
    rows_of = group(dataset.samples, by_writer)
    writers = _spaced(in_order(rows_of), MOST_WRITERS)
    columns, width, height = _cells(dataset)
    row_height = CAPTION + height + GAP
    sheet = Image.new("RGB", (WIDTH, GAP + len(writers) * row_height), BACKGROUND)
    # Pillow's own font has Latin letters only.
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 13)
    for number, writer in enumerate(writers):
        top, rows = GAP + number * row_height, rows_of[writer]
        caption = " ".join(f"{writer[:100]}: {len(rows):,} samples".split())
        ImageDraw.Draw(sheet).text((GAP, top), caption, "black", font)
        for column, pixels in enumerate(dataset.images.take(np.array(_spaced(rows, columns)))):
            image = Image.fromarray(pixels)
            image.thumbnail((width, height))
            sheet.paste(image, (GAP + column * (width + GAP), top + CAPTION))
    try:
        with written_by_rename(file) as scratch:
            sheet.save(scratch, "PNG")
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Give another --sheet.") from error


def _cells(dataset: Dataset) -> tuple[int, int, int]:
    """How many to a row, and their width and height, to suit words, lines or pages."""
    _, height, width = np.quantile(dataset.images.boxes, 0.75, axis=0)
    columns = int(np.clip(WIDTH / (LOWEST_ROW * width / height), FEWEST_COLUMNS, MOST_COLUMNS))
    cell = (WIDTH - GAP) // columns - GAP
    return columns, cell, int(np.clip(min(1, cell / width) * height, LOWEST_ROW, HIGHEST_ROW))


def _spaced(items: Sequence[Item], most: int) -> list[Item]:
    return [items[at] for at in spread_rows(len(items), most)]
