"""Finding the ALTO or PAGE file of an image, and reading the outlines of its handwritten lines."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np

from writerid_bench.arrays import Matrix
from writerid_bench.data.formats.errors import UnusableImage

ROOTS = ("alto", "PcGts")
PLACES = ("{}.xml", "{}.XML", "alto/{}.xml", "page/{}.xml", "../alto/{}.xml", "../page/{}.xml")
"""Where exporters put an image's XML, relative to the image's folder."""
NOT_HANDWRITING = re.compile(
    r"(?<!hand)print(?!script)|type(written|script)|stamp|seal|letterhead|digiti[sz]ation",
    re.IGNORECASE,
)
"""The types of lines and regions that are left out, such as SegmOnto's `StampZone`."""
STRUCTURE = re.compile(r"structure\s*\{[^}]*\}")
"""The part of PAGE's attribute `custom` in which Transkribus and eScriptorium put a type."""
REMEDY = "export it again or remove it"


@dataclass(frozen=True, eq=False)
class Layout:
    """The text lines of one page, in the units of its XML file."""

    source: str
    """The XML file's name, for messages."""
    size: tuple[float, float] | None
    """The page's width and height, if the file gives them."""
    lines: list[Matrix]
    """The outline of each handwritten line, as (corners, 2) of x and y."""


def xml_files_of(image: Path) -> list[Path]:
    """Return the XML files that are named after an image, in the order that they are tried."""
    # This runs for every image of a dataset, and text is several times faster than `Path`.
    folder, name = os.path.split(image)
    stem = name.rpartition(".")[0] or name
    places = (f"{folder or '.'}/{place.format(stem)}" for place in PLACES)
    return [Path(place) for place in places if os.access(place, os.F_OK)]


def layout_of(image: Path, page: int = 1) -> Layout | None:
    """Return the layout of a page of an image file, or None if no ALTO or PAGE file outlines it.

    Raises `UnusableImage` if the XML is malformed. Other kinds of XML are ignored.
    """
    for file in xml_files_of(image):
        try:
            root = _parsed(file.read_bytes())
            if _name(root) in ROOTS and (layout := _layout(root, page, file.name)):
                return layout
        except OSError as error:
            raise UnusableImage(f"{file.name} is unreadable: {error.strerror}; {REMEDY}") from error
        except (ParseError, ValueError, LookupError, RecursionError) as error:
            raise UnusableImage(f"{file.name} is malformed ({error}); {REMEDY}") from error
    return None


def _parsed(content: bytes) -> Element:
    # Without declared entities, nothing can expand or be fetched. UTF-16 has NULs between letters.
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise ValueError("it declares entities")
    return fromstring(content)


def _layout(root: Element, number: int, source: str) -> Layout | None:
    labels = {tag.get("ID"): tag.get("LABEL", "") for tag in root.iterfind("{*}Tags/*")}
    for page in root.findall(".//{*}Page")[number - 1 : number]:
        if not (lines := list(_lines(page, labels, handwritten=True))):
            return None
        sides = [page.get(side.upper()) or page.get(f"image{side}") for side in ("Width", "Height")]
        width, height = _numbers(" ".join(side or "0" for side in sides))
        size = (width, height) if width > 0 and height > 0 else None
        if not size and root.findtext(".//{*}MeasurementUnit", "pixel").strip() != "pixel":
            raise ValueError("it gives neither pixels nor the page's size")
        return Layout(source, size, [outline for outline, kept in lines if kept])
    return None


def _lines(
    parent: Element, labels: Mapping[str | None, str], *, handwritten: bool
) -> Iterator[tuple[Matrix, bool]]:
    """Yield each line's outline, and whether its type and its regions' types allow handwriting."""
    for child in parent:
        types = [child.get(name, "") for name in ("TYPE", "type", "production")]
        types += STRUCTURE.findall(child.get("custom", ""))
        types += [labels.get(tag, "") for tag in child.get("TAGREFS", "").split()]
        kept = handwritten and not NOT_HANDWRITING.search(" ".join(types))
        if _name(child) != "TextLine":
            yield from _lines(child, labels, handwritten=kept)
        elif len(outline := _outline(child)) > 2:
            yield outline, kept


def _outline(line: Element) -> Matrix:
    """Return a line's polygon, or else ALTO's box around it, or else no corners."""
    points = [each.get("POINTS", "") for each in line.iterfind("{*}Shape/{*}Polygon")]
    points += [each.get("points", "") for each in line.iterfind("{*}Coords")]
    points += [f"{each.get('x')} {each.get('y')}" for each in line.iterfind("{*}Coords/{*}Point")]
    corners = _numbers(" ".join(points))
    box = _numbers(" ".join(line.get(name, "") for name in ("HPOS", "VPOS", "WIDTH", "HEIGHT")))
    if len(corners) % 2:
        raise ValueError("a line's outline has an x without a y")
    if len(corners) < 6 and len(box) == 4:
        corners = box[:2] + box[2:] * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    return corners.reshape(-1, 2)


def _numbers(text: str) -> Matrix:
    numbers = np.array(text.replace(",", " ").split(), float)
    if not np.isfinite(numbers).all():
        raise ValueError("a coordinate is not finite")
    return numbers


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]
