"""The Parquet file that `embed` writes, which replaces only an unedited one of its own."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from writerid_bench.errors import InputError
from writerid_bench.inference.identify import Embedding
from writerid_bench.output_folders import renamed_into_place

SCHEMA = pa.schema(
    {"image": pa.string(), "embedding": pa.list_(pa.float32()), "problem": pa.string()}
)
CHECKSUM = b"writerid-bench embeddings 1"
"""The metadata key, with the format's version, under which the rows' checksum is stored."""


def write_embeddings(embeddings: Sequence[Embedding], file: Path) -> None:
    """Write a row for each image, with `image`, `embedding` and `problem`."""
    # A file's name need not be valid Unicode.
    names = [each.image.encode(errors="backslashreplace").decode() for each in embeddings]
    columns = [names, [e.embedding for e in embeddings], [e.problem for e in embeddings]]
    table = pa.table(columns, schema=SCHEMA)
    refuse_unusable(file)
    with renamed_into_place(file) as new:
        pq.write_table(table.replace_schema_metadata({CHECKSUM: _checksum(table)}), new)


def refuse_unusable(file: Path) -> None:
    """Raise `InputError` unless the file can be written, and nothing of the user's is lost."""
    above = next((each for each in file.absolute().parents if each.exists()), file)
    if not (above.is_dir() and os.access(above, os.W_OK)):
        raise InputError(f"Cannot write {file}: {above} is not a writable folder. Change --out.")
    if os.path.lexists(file) and not _is_unedited(file):
        raise InputError(
            f"{file} exists, and is not as `embed` wrote it. Move it away, or change --out."
        )


def _is_unedited(file: Path) -> bool:
    if file.is_file() and not file.is_symlink():
        with suppress(pa.ArrowException, OSError), pq.ParquetFile(file) as stored:
            recorded = (stored.schema_arrow.metadata or {}).get(CHECKSUM)
            if recorded and stored.schema_arrow.equals(SCHEMA):
                return bool(recorded == _checksum(stored.read()))
    return False


def _checksum(table: pa.Table) -> bytes:
    digest = hashlib.sha256(repr(table.drop_columns("embedding").to_pydict()).encode())
    for chunk in table["embedding"].chunks:
        digest.update(chunk.flatten().to_numpy(zero_copy_only=False).tobytes())
    return digest.hexdigest().encode()
