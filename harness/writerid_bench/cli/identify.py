"""`identify`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Any

from writerid_bench.cli.output import print_csv, print_json_rows, print_table, printable
from writerid_bench.errors import InputError
from writerid_bench.inference.identify import Identification
from writerid_bench.inference.storage import read_model

FIELDS = [
    *("image", "rank", "writer", "score"),
    *("nearest_sample", "nearest_writer", "nearest_similarity", "problem"),
]
HEADERS = ["image", "rank", "writer", "score", "nearest known sample", "by", "cosine"]


def identify_images(
    folder: Path, images: Sequence[str], format: str, top: int, nearest: int, own_method: str | None
) -> None:
    answers = read_model(folder, own_method).identify(images, top=top, nearest=nearest)
    rows = [row for answer in answers for row in _rows(answer)]
    if format == "json":
        print_json_rows(map(asdict, answers))
    elif format == "csv":
        print_csv(FIELDS, rows)
    elif lines := [_line(row) for row in rows if not row["problem"]]:
        shown = slice(None if nearest else HEADERS.index("score") + 1)
        print_table(HEADERS[shown], [line[shown] for line in lines])
    if problems := [f"  {each.image}: {each.problem}" for each in answers if each.problem]:
        heading = f"No answer for {len(problems):,} of {len(answers):,} images:"
        raise InputError(printable("\n".join([heading, *problems])))


def _rows(answer: Identification) -> Iterator[dict[str, Any]]:
    """The nth candidate beside the nth nearest sample."""
    empty = dict.fromkeys(FIELDS) | {"image": answer.image, "problem": answer.problem}
    if answer.problem:
        yield empty
    for rank, (candidate, near) in enumerate(zip_longest(answer.candidates, answer.nearest), 1):
        nearest = {f"nearest_{key}": value for key, value in vars(near).items()} if near else {}
        yield empty | {"rank": rank} | (vars(candidate) if candidate else {}) | nearest


def _line(row: dict[str, Any]) -> list[str]:
    cells = (row[field] for field in FIELDS[1:-1])
    shown = (f"{cell:.3f}" if isinstance(cell, float) else cell or "" for cell in cells)
    return [row["image"] if row["rank"] == 1 else "", *shown]
