"""The `export` command, which trains an entry on all its data and saves the model."""

from pathlib import Path
from typing import Annotated

import typer

from writerid_bench.cli.options import ENTRY_HELP, OwnMethod, WorkspaceOption
from writerid_bench.cli.output import print_line
from writerid_bench.cli.progress_display import progress_display
from writerid_bench.files import DEFAULT_WORKSPACE
from writerid_bench.reports.formatting import fine_percent


def export(
    entry: Annotated[str, typer.Argument(metavar="ENTRY", help=ENTRY_HELP)],
    out: Annotated[
        Path, typer.Option(metavar="MODEL_DIR", help="The folder to save the model in.")
    ],
    own_method: OwnMethod = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Train an entry on all its data, and save the model.

    The configuration with the best validation score is used. The model is calibrated on held-out
    writers, and can then be given to `identify`, `verify` and `embed`.
    """
    from writerid_bench.evaluation.selection import find_entry
    from writerid_bench.inference.export import train_model
    from writerid_bench.inference.reloading import reader_of
    from writerid_bench.inference.storage import write_model
    from writerid_bench.output_folders import written_folder
    from writerid_bench.workspace.locks import using
    from writerid_bench.workspace.workspace import Workspace

    with using(opened := Workspace(workspace), out), progress_display() as progress:
        found = find_entry(opened, entry)
        reader_of(found).refuse_to_write(out, "--out")
        writing = written_folder(out, "model")
        model = train_model(found, progress, own_method)
        # MLflow takes seconds to import, so mistakes are reported before it is.
        from writerid_bench.tracking.pyfunc import describe_to_mlflow

        with writing as scratch:
            write_model(model, scratch)
            describe_to_mlflow(scratch)
        progress.say(
            f"The model knows {len(model.writers):,} writers. It holds their ids and measures of "
            "their handwriting, so keep it as you keep the data. In calibration, the first "
            f"candidate was right for {fine_percent(model.card.validation.top1)}% of their "
            "held-out samples."
        )
        for line in model.card.error_rates.lines() if model.card.error_rates else ():
            progress.say(line)
    print_line(out)
