"""One trial scored under one test warp, as a Parquet file with a row per sample."""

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

from writerid_bench.arrays import Indices
from writerid_bench.files import written_by_rename
from writerid_bench.imaging.warp import Warp
from writerid_bench.stored import Stored
from writerid_bench.trials.keys import Code
from writerid_bench.trials.ranking import Verification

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
SAMPLE_COLUMNS = [
    *("sample", "writer", "page", "text", "rank", "predicted"),
    *("length", "page_rank", "average_precision"),
]

DAMAGE = (ValueError, KeyError, TypeError, pa.ArrowException)
"""What reading a damaged file raises."""

Curves = dict[str, dict[int, float]]
"""Each curve's value by epoch."""


class ResultInfo(Stored):
    id: str
    benchmark: str
    method: str
    params: dict[str, Any]
    test_warp: Warp
    fold: int
    seed: int
    length_bin: int
    """How many word lengths share a bin."""
    fit_seconds: float
    stage_seconds: dict[str, float] = Field(default_factory=dict)
    """Of the shared stages that the fit needed, by their keys."""
    curves: Curves
    verification: Verification | None
    code: Code
    libraries: dict[str, str]
    hardware: str


@dataclass(frozen=True)
class Result:
    path: Path
    info: ResultInfo
    ranks: Indices
    validation_ranks: Indices
    mean_precision: float | None
    """The test samples' mean average precision, in retrieval."""

    @classmethod
    def read(cls, path: Path) -> "Result":
        """Only what selection and the headline need, since a leaderboard reads thousands."""
        content = pa.py_buffer(path.read_bytes())
        with pq.ParquetFile(content, pre_buffer=False, arrow_extensions_enabled=False) as file:
            info = ResultInfo.parse(file.metadata.metadata[INFO], path)
            names = ["tested", "rank"] + ["average_precision"] * bool(info.verification)
            table = file.read(names, use_threads=False)
        tested, ranks = table["tested"].combine_chunks().true_count, numbers_of(table["rank"])
        precision = pc.mean(table["average_precision"]).as_py() if info.verification else None
        return cls(path, info, ranks[:tested], ranks[tested:], precision)

    @cached_property
    def lengths(self) -> Indices:
        return numbers_of(self.test_table(["length"])["length"])

    def test_table(self, columns: Sequence[str] = SAMPLE_COLUMNS) -> pa.Table:
        """The test rows, which come first in the file."""
        with pq.ParquetFile(self.path) as file:
            return file.read(columns, use_threads=False).slice(0, len(self.ranks))

    def test_samples(self) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = self.test_table().to_pylist()
        return rows


def numbers_of(column: pa.ChunkedArray) -> Indices:
    """A copy, so that Arrow can reuse its buffer. `to_numpy` would import pandas."""
    return np.concatenate([np.from_dlpack(chunk) for chunk in column.chunks])


def write_result(path: Path, info: ResultInfo, columns: Mapping[str, Any]) -> None:
    table = pa.table(columns, SCHEMA.with_metadata({INFO: info.model_dump_json()}))
    with written_by_rename(path) as scratch:
        pq.write_table(table, scratch, compression="zstd", write_statistics=False)
