"""One trial scored under one test warp, as a Parquet file with a row per sample."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import Field

from writerid_bench.arrays import Indices, Matrix
from writerid_bench.data.samples import Sample, word_length
from writerid_bench.files import atomic_write
from writerid_bench.imaging.conditions import WarpOrCondition
from writerid_bench.protocols.fold import Fold
from writerid_bench.stored import Stored
from writerid_bench.trials.keys import Code
from writerid_bench.trials.ranking import Named, Ranking, Scored, Verification

INFO = b"writerid_bench"
SCHEMA = pa.schema(
    {
        "tested": pa.bool_(),  # False for the rows of the validation part
        "sample": pa.string(),
        "writer": pa.string(),
        "page": pa.string(),
        "text": pa.string(),
        "length": pa.int32(),  # -1 without text
        "rank": pa.int32(),
        "predicted": pa.string(),
        "page_rank": pa.int32(),  # for test samples whose page is known
        "average_precision": pa.float64(),  # for test samples, in retrieval
    }
)
OPEN_SET_SCHEMA = pa.schema({"stranger": pa.bool_(), "acceptance": pa.float64()})
"""The further columns of an open-set result. Its strangers' rows come last, and have no rank."""
SAMPLE_COLUMNS = [
    *("sample", "writer", "page", "text", "rank", "predicted"),
    *("length", "page_rank", "average_precision"),
]

LINE_LENGTH_BIN = 10
"""How many text lengths share a bin where the samples are lines or pages."""

DAMAGE = (ValueError, KeyError, TypeError, pa.ArrowException)
"""The errors that reading a damaged file raises."""

Curves = dict[str, dict[int, float]]
"""Each curve's value by epoch."""


class ResultInfo(Stored):
    """What a result's file records beside its rows: the trial, its timings and provenance."""

    id: str
    benchmark: str
    method: str
    params: dict[str, Any]
    test_warp: WarpOrCondition
    fold: int
    seed: int
    length_bin: int
    """How many word lengths share a bin."""
    fit_seconds: float
    stage_seconds: dict[str, float] = Field(default_factory=dict)
    """The seconds of each shared stage that the fit needed, by its key."""
    curves: Curves
    verification: Verification | None
    open_set: bool = False
    code: Code
    libraries: dict[str, str]
    hardware: str

    @property
    def shots(self) -> int | None:
        """The limit on training samples per writer, which the benchmark's name holds."""
        found = re.search(r"-fold (\d+)-shot ", self.benchmark)
        return int(found[1]) if found else None


@dataclass(frozen=True)
class Acceptance:
    """The acceptance scores of an open-set result's samples."""

    known: Matrix
    """Those of the known writers' test samples."""
    test_strangers: Matrix
    validation_strangers: Matrix


@dataclass(frozen=True)
class Result:
    """A stored result's ranks. Its other columns are read from the file on demand."""

    path: Path
    info: ResultInfo
    ranks: Indices
    validation_ranks: Indices
    mean_precision: float | None
    """The test samples' mean average precision, in retrieval."""
    acceptance: Acceptance | None = None

    @classmethod
    def read(cls, path: Path) -> "Result":
        """Read only what selection and the headline need, since a leaderboard reads thousands."""
        content = pa.py_buffer(path.read_bytes())
        with pq.ParquetFile(content, pre_buffer=False, arrow_extensions_enabled=False) as file:
            info = ResultInfo.parse(file.metadata.metadata[INFO], path)
            names = ["tested", "rank"] + ["average_precision"] * bool(info.verification)
            table = file.read(names + OPEN_SET_SCHEMA.names * info.open_set, use_threads=False)
        acceptance = None
        if info.open_set:
            known = len(table) - table["stranger"].combine_chunks().true_count
            table, strangers = table.slice(0, known), table.slice(known)
            scores = np.array(strangers["acceptance"].to_pylist(), np.float64)
            tested = strangers["tested"].combine_chunks().true_count
            named = np.array(table["acceptance"].drop_null().to_pylist())
            acceptance = Acceptance(named, scores[:tested], scores[tested:])
        tested, ranks = table["tested"].combine_chunks().true_count, numbers_of(table["rank"])
        precision = pc.mean(table["average_precision"]).as_py() if info.verification else None
        return cls(path, info, ranks[:tested], ranks[tested:], precision, acceptance)

    @cached_property
    def lengths(self) -> Indices:
        """Each test sample's text length, or -1 where it has no text."""
        return numbers_of(self.test_table(["length"])["length"])

    def test_table(self, columns: Sequence[str] = SAMPLE_COLUMNS) -> pa.Table:
        """Read columns of the known writers' test rows, which come first in the file."""
        with pq.ParquetFile(self.path) as file:
            return file.read(columns, use_threads=False).slice(0, len(self.ranks))

    def test_samples(self) -> list[dict[str, Any]]:
        """Return SAMPLE_COLUMNS and the open-set ones for each test sample, strangers' too."""
        if not self.info.open_set:
            closed = {"stranger": False, "acceptance": None}
            return [row | closed for row in self.test_table().to_pylist()]
        with pq.ParquetFile(self.path) as file:
            table = file.read(use_threads=False)
        return list(
            table.filter(table["tested"]).select(SAMPLE_COLUMNS + OPEN_SET_SCHEMA.names).to_pylist()
        )


def numbers_of(column: pa.ChunkedArray) -> Indices:
    """Copy a numeric column into a NumPy array. `to_numpy` would import pandas."""
    return np.concatenate([np.from_dlpack(chunk) for chunk in column.chunks])


class SampleTable:
    """Joins rankings to the samples' labels, which workers do not hold. It is in results' ids."""

    def __init__(self, samples: Sequence[Sample], *, holds_words: bool) -> None:
        labels = {
            "sample": [each.name for each in samples],
            "writer": [each.writer for each in samples],
            "page": [each.page for each in samples],
            "text": [each.text for each in samples],
            "length": [word_length(each.text) if each.text else -1 for each in samples],
        }
        self.length_bin = 1 if holds_words else LINE_LENGTH_BIN
        self._labels = pa.table(labels, pa.schema(map(SCHEMA.field, labels)))
        self._pageless = np.array([each.page is None for each in samples])
        self._writers = pa.array(sorted({each.writer for each in samples}))

    def columns(
        self, fold: Fold, validation: Ranking, test: Scored, strangers: Named | None = None
    ) -> dict[str, Any]:
        """Return a result's columns: the test rows, the validation rows, and any strangers' rows.

        `strangers` is for the validation strangers, who follow the test strangers.
        """
        known = self._known_columns(fold, validation, test)
        if not (fold.strangers and test.named and strangers):
            return known
        rows, tested = np.r_[fold.strangers.test, fold.strangers.validation], len(fold.test)
        labels, named = self._labels.take(rows), test.named
        added = dict(zip(labels.column_names, labels.columns, strict=True)) | {
            "tested": np.arange(len(rows)) < len(fold.strangers.test),
            "predicted": self._writers.take(np.r_[named.predicted[tested:], strangers.predicted]),
            "stranger": np.ones(len(rows), bool),
            "acceptance": np.r_[named.acceptance[tested:], strangers.acceptance],
        }
        known["stranger"] = np.zeros(tested + len(fold.validation), bool)
        known["acceptance"] = named.acceptance[:tested].tolist() + [None] * len(fold.validation)
        parts = [pa.table(known, _schema(open_set=True)), pa.table(added)]
        table = pa.concat_tables(parts, promote_options="default")
        return dict(zip(table.column_names, table.columns, strict=True))

    def _known_columns(self, fold: Fold, validation: Ranking, test: Scored) -> dict[str, Any]:
        rows = np.concatenate([fold.test, fold.validation])
        predicted = np.concatenate([test.ranking.predicted, validation.predicted])
        untested = np.arange(len(rows)) >= len(fold.test)
        labels, pageless = self._labels.take(rows), self._pageless[rows]
        precisions = np.full(len(rows), np.nan)
        if test.precisions is not None:
            precisions[~untested] = test.precisions
        return dict(zip(labels.column_names, labels.columns, strict=True)) | {
            "tested": ~untested,
            "rank": np.concatenate([test.ranking.ranks, validation.ranks]),
            "predicted": self._writers.take(predicted),
            "page_rank": pa.array(np.resize(test.page_ranks, len(rows)), mask=untested | pageless),
            "average_precision": pa.array(precisions, mask=np.isnan(precisions)),
        }


def _schema(*, open_set: bool) -> pa.Schema:
    return pa.unify_schemas([SCHEMA, OPEN_SET_SCHEMA]) if open_set else SCHEMA


def write_result(path: Path, info: ResultInfo, columns: Mapping[str, Any]) -> None:
    """Write a result's Parquet file atomically, with `info` in its metadata."""
    schema = _schema(open_set=info.open_set).with_metadata({INFO: info.model_dump_json()})
    table = pa.table(columns, schema)
    with atomic_write(path) as scratch:
        pq.write_table(table, scratch, compression="zstd", write_statistics=False)
