"""The `identify` command, which asks an exported model who wrote some images."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from writerid_bench.cli.options import OwnMethod, TableJsonOrCsv, UnusedWorkspace
from writerid_bench.cli.output import print_csv, print_json_rows, print_table, printable
from writerid_bench.errors import InputError
from writerid_bench.files import DEFAULT_WORKSPACE

if TYPE_CHECKING:
    from writerid_bench.inference.identify import Identification

FIELDS = [
    *("image", "rank", "writer", "score"),
    *("nearest_sample", "nearest_writer", "nearest_similarity", "problem"),
]
HEADERS = ["image", "rank", "writer", "score", "nearest known sample", "by", "cosine"]


def identify(
    model: Annotated[Path, typer.Argument(metavar="MODEL_DIR", help="What `export` wrote.")],
    images: Annotated[
        list[str], typer.Argument(metavar="IMAGE...", help="Image files, or folders of them.")
    ],
    format: TableJsonOrCsv = "table",
    top: Annotated[int, typer.Option(min=1, help="Candidates for each image.")] = 5,
    nearest: Annotated[int, typer.Option(min=0, help="Known samples for each image.")] = 3,
    own_method: OwnMethod = None,
    workspace: UnusedWorkspace = DEFAULT_WORKSPACE,
) -> None:
    """Rank a model's writers for new images.

    It chooses among known writers only. A stranger's handwriting still gets candidates, perhaps
    with a high score, since a score is a probability only if a known writer wrote the image.
    """
    from writerid_bench.inference.storage import read_model

    answers = read_model(model, own_method).identify(images, top=top, nearest=nearest)
    rows = [row for answer in answers for row in _rows(answer)]
    if format == "json":
        print_json_rows(map(asdict, answers))
    elif format == "csv":
        print_csv(FIELDS, rows)
    elif lines := [_table_row(row) for row in rows if not row["problem"]]:
        shown = slice(None if nearest else HEADERS.index("score") + 1)
        print_table(HEADERS[shown], [line[shown] for line in lines])
    if problems := [f"  {each.image}: {each.problem}" for each in answers if each.problem]:
        heading = f"No answer for {len(problems):,} of {len(answers):,} images:"
        raise InputError(printable("\n".join([heading, *problems])))


def _rows(answer: "Identification") -> Iterator[dict[str, Any]]:
    """Yield an answer's CSV rows. Row n holds the nth candidate and the nth nearest sample."""
    empty = dict.fromkeys(FIELDS) | {"image": answer.image, "problem": answer.problem}
    if answer.problem:
        yield empty
    for rank, (candidate, near) in enumerate(zip_longest(answer.candidates, answer.nearest), 1):
        nearest = {f"nearest_{key}": value for key, value in vars(near).items()} if near else {}
        yield empty | {"rank": rank} | (vars(candidate) if candidate else {}) | nearest


def _table_row(row: dict[str, Any]) -> list[str]:
    cells = (row[field] for field in FIELDS[1:-1])
    shown = (f"{cell:.3f}" if isinstance(cell, float) else cell or "" for cell in cells)
    return [row["image"] if row["rank"] == 1 else "", *shown]
