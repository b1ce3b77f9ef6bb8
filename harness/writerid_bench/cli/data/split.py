"""`data split`: the folds as a table that loads back."""

import sys
from typing import get_args

from writerid_bench.cli.output import print_csv, printable
from writerid_bench.config.sweep_file import Sweep
from writerid_bench.data.manifest import LABELS
from writerid_bench.data.samples import Part
from writerid_bench.protocols.benchmark import load_benchmark
from writerid_bench.workspace.locks import using
from writerid_bench.workspace.workspace import Workspace


def print_split(sweep: Sweep, workspace: Workspace) -> None:
    with using(workspace):
        benchmark = load_benchmark(sweep.dataset, sweep.protocol, workspace.images, sweep.benchmark)
    dataset, folds = benchmark.dataset, benchmark.split.folds
    columns = [f"fold_{number}" for number in range(len(folds))]
    rows = [
        dict(zip(LABELS, (each.name, each.writer, each.page, each.text), strict=True))
        | dict.fromkeys(columns)
        for each in dataset.samples
    ]
    for column, fold in zip(columns, folds, strict=True):
        for part in get_args(Part):
            for row in getattr(fold, part).tolist():
                rows[row][column] = part
    print_csv([*LABELS, *columns], rows)

    unused = sum(not any(row[column] for column in columns) for row in rows)
    counts = f"{unused:,} in no fold; {len(dataset.skipped):,} unusable images have no row"
    print(printable(f"{benchmark.name}: {len(rows):,} samples, {counts}"), file=sys.stderr)
