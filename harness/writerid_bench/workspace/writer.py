"""Writing a trial into a workspace."""

from contextlib import suppress

import cv2
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from writerid_bench.arrays import Arrays
from writerid_bench.data.samples import word_length
from writerid_bench.errors import InputError
from writerid_bench.files import written_by_rename
from writerid_bench.imaging.warp import Warp
from writerid_bench.protocols.benchmark import Benchmark
from writerid_bench.trials.fit import Epoch, Fit
from writerid_bench.trials.keys import Trial
from writerid_bench.trials.provenance import library_versions
from writerid_bench.trials.ranking import Scored
from writerid_bench.workspace.results import SCHEMA, ResultInfo, write_result
from writerid_bench.workspace.workspace import Workspace

LINE_LENGTH_BIN = 10

SEEN = "seen"


class ResultWriter:
    """Joins a trial's rankings to the samples' labels, which workers do not hold."""

    def __init__(self, benchmark: Benchmark, workspace: Workspace) -> None:
        self._benchmark, self._workspace = benchmark, workspace
        samples = benchmark.dataset.samples
        labels = {
            "sample": [each.name for each in samples],
            "writer": [each.writer for each in samples],
            "page": [each.page for each in samples],
            "text": [each.text for each in samples],
            "length": [word_length(each.text) if each.text else -1 for each in samples],
        }
        self._labels = pa.table(labels, pa.schema(map(SCHEMA.field, labels)))
        self._pageless = np.array([each.page is None for each in samples])
        marks, folds = benchmark.dataset.marks, benchmark.split.folds
        self._marks = [np.unique(marks[fold.fitted]) for fold in folds]
        self._writers = pa.array(sorted(set(labels["writer"])))

    def write_checkpoint(self, trial: Trial, epoch: Epoch) -> None:
        self._workspace.checkpoints.put(_checkpoint_keys(trial)[epoch.fit], epoch.checkpoint)

    def checkpoints(self, trial: Trial) -> dict[int, Arrays]:
        stored = map(self._workspace.checkpoints.get, _checkpoint_keys(trial))
        return {fit: arrays for fit, arrays in enumerate(stored) if arrays}

    def discard_checkpoints(self, trial: Trial) -> None:
        for key in _checkpoint_keys(trial):
            self._workspace.checkpoints.discard(key)

    def stored_fit(self, trial: Trial) -> Arrays | None:
        """None if it is missing or damaged. A damaged one is deleted, to be fitted again."""
        if arrays := self._workspace.fits.get(trial.key):
            with suppress(KeyError, TypeError, ValueError):
                Fit.from_arrays(arrays)
                return arrays
        self._workspace.fits.discard(trial.key)
        return None

    def write_fit(self, trial: Trial, fit: Fit) -> None:
        """With the marks of all that it has learnt from, directly or through its source."""
        seen = self._marks[trial.fold]
        if source := trial.configuration.source:
            seen = np.union1d(seen, marks_seen(self._workspace, source))
        self._workspace.fits.put(trial.key, {**fit.as_arrays(), SEEN: seen})
        for name, picture in fit.pictures.items():
            with written_by_rename(self._workspace.pictures(trial.key) / f"{name}.png") as scratch:
                scratch.write_bytes(cv2.imencode(".png", picture)[1].tobytes())

    def write(
        self,
        trial: Trial,
        warp: Warp,
        fit: Fit,
        test: Scored,
        hardware: str,
    ) -> None:
        fold, configuration = self._benchmark.split.folds[trial.fold], trial.configuration
        info = ResultInfo(
            id=trial.result_id(warp),
            benchmark=self._benchmark.name,
            method=configuration.method.name,
            params=configuration.params,
            test_warp=warp,
            fold=trial.fold,
            seed=trial.seed,
            length_bin=1 if self._benchmark.dataset.holds_words else LINE_LENGTH_BIN,
            fit_seconds=fit.notes.seconds,
            stage_seconds=fit.notes.stage_seconds,
            curves=fit.notes.curves,
            verification=test.verification,
            code=configuration.code,
            libraries=library_versions(),
            hardware=hardware,
        )
        rows = np.concatenate([fold.test, fold.validation])
        predicted = np.concatenate([test.ranking.predicted, fit.validation.predicted])
        untested = np.arange(len(rows)) >= len(fold.test)
        labels, pageless = self._labels.take(rows), self._pageless[rows]
        precisions = np.full(len(rows), np.nan)
        if test.precisions is not None:
            precisions[~untested] = test.precisions
        columns = dict(zip(labels.column_names, labels.columns, strict=True)) | {
            "tested": ~untested,
            "rank": np.concatenate([test.ranking.ranks, fit.validation.ranks]),
            "predicted": self._writers.take(predicted),
            "page_rank": pa.array(np.resize(test.page_ranks, len(rows)), mask=untested | pageless),
            "average_precision": pa.array(precisions, mask=np.isnan(precisions)),
        }
        write_result(self._workspace.result_path(info.id), info, columns)


def _checkpoint_keys(trial: Trial) -> list[str]:
    """Of the first fit and of the refit."""
    return [f"{trial.key}-{fit}" for fit in range(2)]


def stored_fit(workspace: Workspace, trial_key: str) -> Fit:
    return Fit.from_arrays(_stored(workspace, trial_key))


def marks_seen(workspace: Workspace, trial_key: str) -> NDArray[np.uint64]:
    return _stored(workspace, trial_key)[SEEN]


def _stored(workspace: Workspace, trial_key: str) -> Arrays:
    if (arrays := workspace.fits.get(trial_key)) is None:
        raise InputError(f"The model {trial_key} in {workspace.fits.folder} is damaged. Delete it.")
    return arrays
