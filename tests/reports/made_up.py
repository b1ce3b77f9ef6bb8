"""Workspaces of made-up results, whose accuracies a test chooses."""

from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from writerid_bench.imaging.conditions import Condition
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.keys import key_of, seed_of
from writerid_bench.trials.keys import Code
from writerid_bench.trials.provenance import library_versions
from writerid_bench.trials.ranking import Verification
from writerid_bench.workspace.records import (
    BenchmarkRecord,
    ConfigurationRecord,
    EntryRecord,
    SweepRecord,
    TrialRecord,
)
from writerid_bench.workspace.results import ResultInfo, write_result
from writerid_bench.workspace.workspace import Workspace

HOSTILE = ["<script>alert(1)</script>", "=1+1", "a|b", "50%_&", "مرحبا بالعالم"]
WEAK, STRONG = Warp(alpha=30, sigma=5), Warp(alpha=180, sigma=5)
CODE = Code.of("writerid_bench.keys", "writerid_bench.files")


@dataclass
class MadeUp:
    """A benchmark. Whatever must not be published has "secret" in it."""

    workspace: Workspace
    name: str = "made up"
    writers: int = 20
    rows: int = 200
    """Test samples in each fold. A validation part has half as many."""
    folds: int = 2
    retrieval: bool = False
    facts: dict = field(default_factory=dict)
    code: Code = CODE

    def __post_init__(self):
        self.workspace.create()
        self._labels = [self._labels_of(fold) for fold in range(self.folds)]

    def sweep(self, name, entries, warps=(NO_WARP,), seeds=(0,), **entry_fields):
        """An entry is an accuracy, or a list of parameters that hold `test` and `validation`.

        Under a test condition, a configuration keeps about the share `kept` of its accuracy.
        """
        record = SweepRecord(
            name=name,
            benchmark=self._benchmark(),
            seeds=seeds,
            test_warps=warps,
            entries=[self._entry(*each, warps, seeds, **entry_fields) for each in entries.items()],
            control=self._entry("pen_and_paper", 0.2, [NO_WARP], [0]),
        )
        record.write(self.workspace.record_path(name))
        return record

    def _benchmark(self):
        facts = {
            **{"key": key_of(self.name), "name": self.name, "dataset": self.name},
            **{"fingerprint": "f", "split": "page", "folds": self.folds, "pages": "pages apart"},
            **{"retrieval": self.retrieval, "chance": 1 / self.writers, "writers": self.writers},
            **{"samples": self.rows * self.folds, "published": [], "shortfall": None},
            "filtered": [],
            "skipped": [{"path": "secret.png", "reason": "secret"}],
            "left_out": {"secret writer": "secret"},
            "settings": {"dataset": {"path": "/home/secret"}},
        }
        return BenchmarkRecord(**facts | self.facts)

    def _entry(self, name, given, warps, seeds, **fields):
        configurations = []
        for params in given if isinstance(given, list) else [{"test": given}]:
            trials = [
                self._trial(params, fold, seed, warps)
                for fold in range(self.folds)
                for seed in seeds
            ]
            label = " ".join(f"{key}={value}" for key, value in params.items())
            configurations.append(
                ConfigurationRecord(
                    key=key_of(params), params={"refit": True} | params, label=label, trials=trials
                )
            )
        return EntryRecord(name=name, method="style_svm", configurations=configurations, **fields)

    def _trial(self, params, fold, seed, warps):
        key = key_of(self.name, params, fold, seed)
        ids = [key_of(key, warp) for warp in warps]
        labels, ease = self._labels[fold]
        tested = np.arange(len(ease)) < self.rows
        for result_id, warp in zip(ids, warps, strict=True):
            rng = np.random.default_rng(seed_of(key))
            test = params["test"] * np.exp(-((warp.strength / 5) ** 2))
            if isinstance(warp, Condition):
                test *= params.get("kept", 0.8) * (1 - seed_of(str(warp)) % 10 / 100)
            odds = np.where(tested, test, params.get("validation", params["test"])) ** ease
            ranks = np.where(rng.random(len(odds)) < odds, 1, rng.integers(2, 9, len(odds)))
            info = ResultInfo(
                **{"id": result_id, "benchmark": self.name, "method": "style_svm"},
                **{
                    "params": {"refit": True} | params,
                    "test_warp": warp,
                    "fold": fold,
                    "seed": seed,
                },
                **{"length_bin": 1, "fit_seconds": params.get("seconds", 2.0), "curves": {}},
                **{"code": self.code, "libraries": library_versions(), "hardware": "made up"},
                verification=Verification(eer=0.1 + fold / 10, auc=0.9) if self.retrieval else None,
            )
            precisions = np.ma.array(1 / ranks, mask=~(tested & self.retrieval))
            columns = {"tested": tested, "rank": ranks, "average_precision": precisions}
            write_result(self.workspace.result_path(result_id), info, labels | columns)
        return TrialRecord(key=key, fold=fold, seed=seed, results=ids)

    def _labels_of(self, fold):
        """With each sample's difficulty, which its writer and its length decide."""
        count, rng = self.rows * 3 // 2, np.random.default_rng(fold)
        writers = (self.writers * rng.random(count) ** 1.5).astype(int)
        lengths = rng.integers(1, 9, count)
        names = pa.array([f"secret {HOSTILE[each % 5]} {each}" for each in writers])
        labels = {
            "sample": pa.array([f"secret/{fold}/{row}.png" for row in range(count)]),
            **{"writer": names, "predicted": names, "page": names, "length": lengths},
            "text": pa.array([f"secret {each}" for each in rng.integers(1000, size=count)]),
            "page_rank": np.ones(count, int),
        }
        return labels, np.linspace(0.5, 1.5, self.writers)[writers] * (1.45 - lengths / 10)


def samples_of(workspace, trials, warp=0, tested=True):
    paths = [workspace.result_path(trial.results[warp]) for trial in trials]
    return [r for path in paths for r in pq.read_table(path).to_pylist() if r["tested"] == tested]


def share(rows, top=1):
    return fmean(row["rank"] <= top for row in rows)
