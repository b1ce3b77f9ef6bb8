"""`export`."""

from pathlib import Path

from writerid_bench.cli.display import displayed
from writerid_bench.cli.output import printable
from writerid_bench.evaluation.entries import find_entry
from writerid_bench.models.origin import reader_of
from writerid_bench.models.storage import write_model
from writerid_bench.models.training import train_model
from writerid_bench.reports.numbers import fine_percent
from writerid_bench.results.folders import written_folder
from writerid_bench.results.workspace import Workspace
from writerid_bench.tracking.drivers import using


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
