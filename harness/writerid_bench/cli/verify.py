"""The `verify` command, which weighs whether one person wrote two images."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from writerid_bench.cli.identify import ModelFolder
from writerid_bench.cli.options import OwnMethod, TableOrJson, UnusedWorkspace
from writerid_bench.cli.output import print_json, print_line, print_table
from writerid_bench.files import DEFAULT_WORKSPACE

if TYPE_CHECKING:
    from writerid_bench.inference.verification import Comparison


def verify(
    model: ModelFolder,
    one: Annotated[
        str,
        typer.Argument(
            metavar="A", help="An image file, or one page of a file, as in letter.pdf#2."
        ),
    ],
    other: Annotated[str, typer.Argument(metavar="B", help="The image to compare it with.")],
    format: TableOrJson = "table",
    own_method: OwnMethod = None,
    workspace: UnusedWorkspace = DEFAULT_WORKSPACE,
) -> None:
    """Weigh whether one person wrote two images.

    The writers need not be known to the model. The answer is a likelihood ratio, with the error
    rates that `export` measured at that similarity.
    """
    from writerid_bench.inference.storage import read_model

    found = read_model(model, own_method).verify(one, other)
    if format == "json":
        print_json(asdict(found))
        return
    rows = [
        ("likelihood ratio", f"{found.likelihood_ratio:.3g}", "one writer against two"),
        ("similarity", f"{found.similarity:.3f}", "the cosine of the embeddings"),
        (
            "false match rate",
            f"{found.false_match_rate:.1%}",
            f"of {found.different_pairs:,} pairs by two writers were at least as similar",
        ),
        (
            "false non-match rate",
            f"{found.false_non_match_rate:.1%}",
            f"of {found.same_pairs:,} pairs by one writer were no more similar",
        ),
    ]
    print_table(["measure", "value", "meaning"], rows)
    print_line(f"\n{_in_words(found)}")


def _in_words(found: "Comparison") -> str:
    ratio = found.likelihood_ratio
    order = "one writer as from two" if ratio >= 1 else "two writers as from one"
    sentences = [
        f"This similarity is about {float(f'{max(ratio, 1 / ratio):.2g}'):,g} times as likely from "
        f"{order}.",
        "The calibration pairs can support no stronger ratio." * (ratio in found.bounds),
        f"That was measured on {found.writers:,} writers of the model's collection, and may not "
        "hold for other scripts, periods or disguised hands. It is not the probability that one "
        "person wrote both.",
        found.caveat,
    ]
    return " ".join(filter(None, sentences))
