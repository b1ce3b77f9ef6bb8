"""Writing a finished trial into a workspace."""

import cv2
import numpy as np

from writerid_bench.data.samples import word_length
from writerid_bench.evaluation.fit import Fit
from writerid_bench.evaluation.ranking import Ranking
from writerid_bench.files import written_by_rename
from writerid_bench.imaging.warp import Warp
from writerid_bench.results.provenance import library_versions
from writerid_bench.results.result import ResultInfo, write_result
from writerid_bench.results.workspace import Workspace
from writerid_bench.sweep.plan import Plan, Trial
from writerid_bench.sweep.sources import SEEN, marks_seen

LINE_LENGTH_BIN = 10


class ResultWriter:
    """Joins a trial's rankings to the samples' labels, which workers do not hold."""

    def __init__(self, plan: Plan, workspace: Workspace) -> None:
        self._benchmark, self._workspace = plan.benchmark, workspace
        samples = plan.benchmark.dataset.samples
        labels = [
            (s.name, s.writer, s.page, s.text, word_length(s.text) if s.text else -1)
            for s in samples
        ]
        names = ("sample", "writer", "page", "text", "length")
        self._labels = dict(zip(names, np.array(labels, object).T, strict=True))

    def write_fit(self, trial: Trial, fit: Fit) -> None:
        """With the marks of all that it has learnt from, directly or through its source."""
        fold = self._benchmark.split.folds[trial.fold]
        seen = [
            self._benchmark.dataset.marks[rows].ravel() for rows in (fold.train, fold.validation)
        ]
        if source := trial.configuration.source:
            seen.append(marks_seen(self._workspace, source))
        arrays = {**fit.as_arrays(), SEEN: np.unique(np.concatenate(seen))}
        self._workspace.fits.put(trial.key, arrays)
        for name, picture in fit.pictures.items():
            with written_by_rename(self._workspace.pictures(trial.key) / f"{name}.png") as scratch:
                scratch.write_bytes(cv2.imencode(".png", picture)[1].tobytes())

    def write(self, trial: Trial, warp: Warp, fit: Fit, test: Ranking, hardware: str) -> None:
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
            curves=fit.notes.curves,
            code=configuration.code,
            libraries=library_versions(),
            hardware=hardware,
        )
        rows = np.concatenate([fold.test, fold.validation])
        writers = np.array(sorted(set(self._labels["writer"][fold.train])), object)
        columns = {name: column[rows] for name, column in self._labels.items()} | {
            "tested": np.arange(len(rows)) < len(fold.test),
            "rank": np.concatenate([test.ranks, fit.validation.ranks]),
            "predicted": writers[np.concatenate([test.predicted, fit.validation.predicted])],
        }
        write_result(self._workspace.result_path(info.id), info, columns)
