"""Reloading the method and the data that a finished entry ran with."""

import errno

from pydantic import ValidationError

from writerid_bench.data.readers import READERS
from writerid_bench.data.readers.base import Reader
from writerid_bench.errors import InputError
from writerid_bench.evaluation.selection import SweepEntry
from writerid_bench.inference.model_card import stored_method
from writerid_bench.methods.base import Method
from writerid_bench.protocols.benchmark import Benchmark, load_benchmark
from writerid_bench.protocols.protocol import Protocol
from writerid_bench.trials.keys import Configuration
from writerid_bench.trials.stages import fetched_files
from writerid_bench.workspace.records import ConfigurationRecord

READ_ONLY = (errno.EROFS, errno.EACCES, errno.EPERM)


def reload_method(found: SweepEntry, configuration: ConfigurationRecord, own: str | None) -> Method:
    """Return the method that computed a configuration's results.

    `own` is the user's `FILE.py:Class`. A built-in method may have changed with an upgrade, but any
    other must be the code that ran.
    """
    name, code = found.entry.method, found.code(configuration)
    method = stored_method(name, configuration.params, code.own, own)
    same = code.has_source_of(method)
    if same and code.own and code.fits_as_installed and not method.source():
        # Only the configuration's key tells apart two classes of one file.
        same = Configuration(method, "", "", fetched_files(method), None).key == configuration.key
    if same:
        return method
    if not code.own:
        raise InputError(f"{found.name} ran the built-in method '{name}'. Leave out --method.")
    given = f"--method {own}" if own else f"The installed method '{name}'"
    raise InputError(
        f"{given} is not the code that {found.name} ran. Name the class as it was then with "
        f"--method FILE.py:Class, or run the sweep {found.record.name} again."
    )


def reload_benchmark(found: SweepEntry, *, same_folds: bool = True) -> tuple[Reader, Benchmark]:
    """Return an entry's reader and benchmark, unless its data, or folds if needed, have changed."""
    reader, recorded = reader_of(found), found.record.benchmark
    try:
        protocol = Protocol(**recorded.settings["protocol"] | {"split": recorded.split})
    except ValidationError as error:
        raise _unreadable(found, "Its test dataset is no longer where it was.") from error
    try:
        benchmark = load_benchmark(reader, protocol, found.workspace.images)
    except InputError as error:
        raise _unreadable(found, str(error)) from error
    except OSError as error:
        if error.errno not in READ_ONLY:
            raise
        raise InputError(
            f"The images of {found.name} must be decoded again into {found.workspace.images}, "
            f"which cannot be written ({error.strerror}). Copy the workspace to a folder that "
            "you can write to, and give that as --workspace."
        ) from error
    same_data = benchmark.dataset.fingerprint == recorded.fingerprint
    if not same_data or (same_folds and benchmark.key != recorded.key):
        raise InputError(
            f"The {'split' if same_data else 'data'} of {_data_path(found)} has changed since "
            f"{found.name} ran. Put it back as it was, or run the sweep {found.record.name} again."
        )
    return reader, benchmark


def reader_of(found: SweepEntry) -> Reader:
    """Return the reader of the dataset that an entry ran on, without reading any image."""
    dataset = found.record.benchmark.settings["dataset"]
    if "path" in dataset:
        # Version 0.1.0 read no outlines.
        dataset = {"outlines": False} | dataset
    try:
        return READERS[dataset["format"]].model_validate(dataset)
    except ValidationError as error:
        raise _unreadable(found, f"It is no longer at {_data_path(found)}.") from error


def _data_path(found: SweepEntry) -> str:
    recorded = found.record.benchmark
    return str(recorded.settings["dataset"].get("path", recorded.dataset))


def _unreadable(found: SweepEntry, cause: str) -> InputError:
    return InputError(
        f"Cannot read the data of {found.name}. {cause} If it has moved, run the sweep "
        f"{found.record.name} again with the new path, which fits nothing anew."
    )
