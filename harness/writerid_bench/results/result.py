"""One trial scored under one test warp, as a Parquet file with a row per sample."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from writerid_bench.arrays import Arrays, Indices
from writerid_bench.files import written_by_rename
from writerid_bench.imaging.warp import Warp
from writerid_bench.results.provenance import Code
from writerid_bench.results.stored import Stored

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
    }
)
SAMPLE_COLUMNS = ["sample", "writer", "page", "text", "rank", "predicted", "length"]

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
    curves: Curves
    code: Code
    libraries: dict[str, str]
    hardware: str


@dataclass(frozen=True)
class Result:
    path: Path
    info: ResultInfo
    ranks: Indices
    lengths: Indices
    validation_ranks: Indices

    @classmethod
    def read(cls, path: Path) -> "Result":
        with pq.ParquetFile(path) as file:
            table = file.read(["tested", "rank", "length"], use_threads=False)
        info = ResultInfo.parse(table.schema.metadata[INFO], path)
        tested, ranks, lengths = (np.asarray(column) for column in table.columns)
        return cls(path, info, ranks[tested], lengths[tested], ranks[~tested])

    def test_samples(self) -> list[dict[str, Any]]:
        with pq.ParquetFile(self.path) as file:
            table = file.read(use_threads=False)
        rows: list[dict[str, Any]] = (
            table.filter(table["tested"]).select(SAMPLE_COLUMNS).to_pylist()
        )
        return rows


def write_result(path: Path, info: ResultInfo, columns: Arrays) -> None:
    table = pa.table(columns, SCHEMA.with_metadata({INFO: info.model_dump_json()}))
    with written_by_rename(path) as scratch:
        pq.write_table(table, scratch, compression="zstd")
