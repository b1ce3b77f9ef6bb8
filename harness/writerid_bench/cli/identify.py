"""The `identify` command, which asks an exported model who wrote some images."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.cells import cell_len, set_cell_size

from writerid_bench.cli.options import OwnMethod, TableJsonOrCsv, UnusedWorkspace
from writerid_bench.cli.output import print_csv, print_json_rows, printable
from writerid_bench.cli.progress_display import progress_display
from writerid_bench.errors import InputError
from writerid_bench.files import DEFAULT_WORKSPACE

if TYPE_CHECKING:
    from writerid_bench.inference.identify import Embedding, Identification, Model

ModelFolder = Annotated[
    Path, typer.Argument(metavar="MODEL_DIR", help="The folder of a model that `export` saved.")
]
Images = Annotated[
    list[str], typer.Argument(metavar="IMAGE...", help="Image files, or folders of them.")
]

FIELDS = [
    *("image", "rank", "writer", "score"),
    *("nearest_sample", "nearest_writer", "nearest_similarity", "problem", "answer", "stranger"),
]
HEADERS = ["image", "answer", "rank", "writer", "score", "nearest known sample", "by", "cosine"]
NO_ONE = "none of these"


def identify(
    model: ModelFolder,
    images: Images,
    format: TableJsonOrCsv = "table",
    top: Annotated[
        int, typer.Option(min=1, help="How many candidate writers to list for each image.")
    ] = 5,
    nearest: Annotated[
        int, typer.Option(min=0, help="How many similar known samples to list for each image.")
    ] = 3,
    own_method: OwnMethod = None,
    stranger_rate: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            help="The largest share of unknown writers' images that may be attributed to a "
            "known writer, from 0.001 to 0.5. [default: 0.05]",
        ),
    ] = None,
    workspace: UnusedWorkspace = DEFAULT_WORKSPACE,
) -> None:
    """Identify the writer of each image.

    The answer is one of the model's known writers, or "none of these". A score is the probability
    that a candidate wrote the image, assuming that known and unknown writers are equally likely
    beforehand. A model from version 0.1.0 chooses among known writers only.
    """
    from writerid_bench.inference.inputs import named_pages
    from writerid_bench.inference.storage import read_model

    opened, pages, unusable = read_model(model, own_method), list(named_pages(images)), []
    caveat = opened.caveat(stranger_rate)

    def flushed(answers: Iterable["Identification"]) -> Iterator["Identification"]:
        for answer in answers:
            unusable.extend([answer] if answer.problem else [])
            if answer.caveat and answer.caveat != caveat:
                progress.say(printable(f"{answer.image}: {answer.caveat}"))
            yield answer
            sys.stdout.flush()

    with progress_display() as progress:
        answers = flushed(
            opened.answers(
                pages, top=top, nearest=nearest, stranger_rate=stranger_rate, progress=progress
            )
        )
        if caveat:
            progress.say(caveat)
        rows = (row for answer in answers for row in _rows(answer))
        if format == "json":
            print_json_rows(map(asdict, answers))
        elif format == "csv":
            print_csv(FIELDS, rows)
        else:
            widths = _column_widths(opened, [page.name for page in pages])
            _print_table(rows, widths if nearest else widths[: HEADERS.index("score") + 1])
    report_problems(unusable, len(pages))


def report_problems(answers: Iterable["Identification | Embedding"], images: int) -> None:
    """Raise `InputError` to name the answers that have a problem, if any of so many images has."""
    if problems := [f"  {each.image}: {each.problem}" for each in answers if each.problem]:
        heading = f"No answer for {len(problems):,} of {images:,} images:"
        raise InputError(printable("\n".join([heading, *problems])))


def _rows(answer: "Identification") -> Iterator[dict[str, Any]]:
    """Yield an answer's CSV rows. Row n holds the nth candidate and the nth nearest sample."""
    empty = dict.fromkeys(FIELDS) | {"image": answer.image, "problem": answer.problem}
    empty |= {"answer": answer.writer, "stranger": answer.stranger}
    if answer.problem:
        yield empty
    for rank, (candidate, near) in enumerate(zip_longest(answer.candidates, answer.nearest), 1):
        nearest = {f"nearest_{key}": value for key, value in vars(near).items()} if near else {}
        yield empty | {"rank": rank} | (vars(candidate) if candidate else {}) | nearest


def _column_widths(model: "Model", images: list[str]) -> list[int]:
    """Return widths that fit any answer, so that rows can be printed before the rest are known."""
    writers = model.writers
    cells: list[list[str]] = [images, [NO_ONE, *writers], [], writers, [], model.sample_names]
    columns = zip(HEADERS, [*cells, writers, []], strict=True)
    return [max(map(cell_len, map(_cell, [header, *texts]))) for header, texts in columns]


def _print_table(rows: Iterable[dict[str, Any]], widths: list[int]) -> None:
    def show(cells: Sequence[object]) -> None:
        print("  ".join(map(set_cell_size, map(_cell, cells), widths)).rstrip())

    for number, row in enumerate(row for row in rows if not row["problem"]):
        if not number:
            show(HEADERS)
            show(["-" * width for width in widths])
        answer = [row["image"], row["answer"] or NO_ONE] if row["rank"] == 1 else ["", ""]
        show([*answer, *(row[field] for field in FIELDS[1 : FIELDS.index("problem")])])


def _cell(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else printable(value or "").replace("\n", " ")
