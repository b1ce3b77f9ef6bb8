"""Models that a configuration starts from: finding them, and refusing those that would leak."""

from typing import Any

import numpy as np

from writerid_bench.errors import InputError, suggestion
from writerid_bench.evaluation.selection import entries_of
from writerid_bench.methods.base import Method, Source
from writerid_bench.protocols.benchmark import Benchmark
from writerid_bench.workspace.workspace import Workspace
from writerid_bench.workspace.writer import hashes_seen


def find_source(source: Source, method: Method, benchmark: Benchmark, workspace: Workspace) -> str:
    """Return the key of the trial to start from: the recommended configuration's first finished."""
    where = f"init_from: {source.name}"
    entries = {e.name: e for e in entries_of(workspace) if e.entry.method == method.name}
    if source.name not in entries:
        nearest = suggestion(source.name, entries) if entries else ""
        raise InputError(
            f"{where}: this workspace has no such {method.name} entry. Run its sweep here first, "
            f"and name it as sweep/entry. {nearest}"
        )
    found = entries[source.name]
    record, board, configuration = found.record, found.board, found.recommended()
    trial = next(trial for trial in configuration.trials if board.results.keys() & trial.results)
    if not (code := found.code(configuration)).has_source_of(method):
        trainer = "other code of your own" if code.own else "the built-in method"
        raise InputError(
            f"{where}: its model was trained by {trainer}, which only shares the name "
            f"{method.name} with this entry's method. Run the sweep {record.name} with this "
            "entry's method first."
        )

    params: dict[str, Any] = method.model_dump(mode="json")
    stored = type(method).model_validate(configuration.params).model_dump(mode="json")
    for name in source.alike:
        if params[name] != (theirs := stored[name]):
            raise InputError(
                f"{where}: its {name} is {theirs}, not {params[name]}. "
                f"Give both entries the same {name}."
            )
    if trial.key not in workspace.fits:
        raise InputError(
            f"{where}: its model has been deleted. To train it again, delete "
            f"{workspace.result_path(trial.results[0])} and run the sweep {record.name}."
        )
    tested = np.concatenate([fold.with_strangers("test") for fold in benchmark.split.folds])
    hashes = benchmark.dataset.sample_hashes[tested]
    seen = np.isin(hashes, hashes_seen(workspace, trial.key)).any(axis=1)
    if seen.any():
        raise InputError(
            f"{where}: it was trained on {seen.sum():,} of this benchmark's test images or on "
            f"their pages, such as {benchmark.dataset.samples[tested[seen][0]].name}. "
            "Start from a model trained on another dataset."
        )
    return trial.key
