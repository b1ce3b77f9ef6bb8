"""`export`."""

from pathlib import Path

from writerid_bench.cli.display import displayed
from writerid_bench.cli.output import printable
from writerid_bench.evaluation.selection import find_entry
from writerid_bench.inference.export import train_model
from writerid_bench.inference.reloading import reader_of
from writerid_bench.inference.storage import write_model
from writerid_bench.output_folders import written_folder
from writerid_bench.reports.formatting import fine_percent
from writerid_bench.workspace.locks import using
from writerid_bench.workspace.workspace import Workspace


def export_entry(root: Path, name: str, out: Path, own_method: str | None) -> None:
    with using(workspace := Workspace(root), out), displayed() as progress:
        found = find_entry(workspace, name)
        reader_of(found).refuse_to_write(out, "--out")
        writing = written_folder(out, "model")
        model = train_model(found, progress, own_method)
        # Only now, since MLflow takes seconds to import and a mistake should not wait for it.
        from writerid_bench.tracking.pyfunc import describe_to_mlflow

        with writing as scratch:
            write_model(model, scratch)
            describe_to_mlflow(scratch)
        progress.say(
            f"The model knows {len(model.writers):,} writers, and its first fit named "
            f"{fine_percent(model.card.validation.top1)}% of the held-out samples' writers. It "
            "holds their ids and measures of their handwriting, so keep it as you keep the data."
        )
    print(printable(out))
