"""The sweep that a `data` command is about."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from writerid_bench.config.loading import find_sweep, load_sweep
from writerid_bench.config.sweep_file import Sweep
from writerid_bench.config.validation_errors import validation_messages
from writerid_bench.errors import InputError
from writerid_bench.files import expanded_path
from writerid_bench.methods.pen_and_paper import PenAndPaper
from writerid_bench.protocols.benchmark import named_benchmarks
from writerid_bench.workspace.workspace import Workspace


def open_data(name: str, overrides: Sequence[str], root: Path) -> tuple[Sweep, Workspace]:
    sweep, workspace = _sweep(name, overrides), Workspace(root)
    sweep.dataset.refuse_to_write(workspace.root, "--workspace")
    workspace.create()
    return sweep, workspace


def _sweep(name: str, overrides: Sequence[str]) -> Sweep:
    if name in named_benchmarks() and not expanded_path(name).is_file():
        return _of_benchmark(name, overrides)
    try:
        path = find_sweep(name)
    except InputError as error:
        raise InputError(f"{error} Named benchmarks: {', '.join(named_benchmarks())}.") from error
    return load_sweep(path, overrides)


def _of_benchmark(name: str, overrides: Sequence[str]) -> Sweep:
    if overrides:
        raise InputError(
            f"--set {overrides[0]}: the benchmark {name} would not be itself with other settings. "
            "Copy its dataset and protocol from `writerid-bench data benchmarks` to a sweep file."
        )
    given = {"name": name, "benchmark": name, "methods": [{"method": PenAndPaper.name}]}
    try:
        return Sweep.model_validate(given)
    except ValidationError as error:
        raise InputError(
            f"{name}: {'; '.join(validation_messages(error, given).values())}"
        ) from None
