"""The Python API. Each function imports what it needs when it runs."""

import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from writerid_bench.errors import InputError, RunError
from writerid_bench.files import DEFAULT_WORKSPACE, explain_permission_errors
from writerid_bench.process_state import caller_state_kept
from writerid_bench.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

    from writerid_bench.config.sweep_file import Sweep
    from writerid_bench.inference.identify import Model

PathLikeOrStr = str | PathLike[str]


@caller_state_kept()
def run_sweep(
    sweep: PathLikeOrStr | Mapping[str, Any],
    workspace: PathLikeOrStr = DEFAULT_WORKSPACE,
    *,
    folds: Collection[int] | None = None,
    address: str | None = None,
    tracking_uri: str | None = None,
    quiet: bool = False,
) -> "pd.DataFrame":
    """Run or resume a sweep, and return its rows of `load_results`.

    `sweep` is a sweep file, a ready sweep's name, or what a sweep file would hold. Progress goes
    to standard error. A mistake raises `InputError`, and a failed trial `RunError`, at the end.
    """
    from writerid_bench.config.loading import Request, requests_for
    from writerid_bench.runner import Runner
    from writerid_bench.workspace.workspace import Workspace

    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        raise InputError("This process has started Ray, and a sweep starts its own. Shut it down.")
    if isinstance(sweep, Mapping):
        try:
            requests = [Request((loaded := _sweep(sweep)).name, None, loaded)]
        except InputError as error:
            if not isinstance(name := sweep.get("name"), str):
                raise
            requests = [Request(name, None, error=error)]
    elif (requests := requests_for([fspath(sweep)]))[0].in_folder:
        raise InputError(f"{fspath(sweep)} is a folder. Give one sweep file.")
    progress = Progress() if quiet else _PlainProgress()
    with explain_permission_errors():
        folder = Workspace(Path(workspace))
        finished = Runner(requests, folder, progress, folds, address, tracking_uri).run()
    if failed := [it for each in finished for it in each.run_status.failed.values()]:
        raise RunError(
            f"Trials failed: {len(failed):,}. `load_results` has the rest. The first was "
            f"{failed[0][0]}:\n{failed[0][1].traceback}"
        )
    results = load_results(workspace)
    return results[results["sweep"] == finished[0].board.record.sweep].reset_index(drop=True)


@caller_state_kept()
def load_results(
    workspace: PathLikeOrStr = DEFAULT_WORKSPACE, *, samples: bool = False, controls: bool = False
) -> "pd.DataFrame":
    """Return a workspace's results: a row per entry and result, or with `samples` per test sample.

    The columns are those of `writerid-bench results`. Each of `params`, `test_warp` and `capture`
    is spread over further columns, such as `params.C`, `test_warp.alpha` and `capture.jpeg`.
    """
    import pandas as pd

    from writerid_bench.evaluation import result_rows
    from writerid_bench.workspace.workspace import Workspace

    (folder := Workspace(Path(workspace))).require()
    results = result_rows.result_rows(folder, controls=controls)
    if samples:
        return pd.DataFrame(
            result_rows.sample_rows(folder, results), columns=result_rows.SAMPLE_FIELDS
        )
    nested = ("test_warp", "params", "capture")
    spread = pd.json_normalize([{key: row[key] for key in nested if row[key]} for row in results])
    return pd.DataFrame(results, columns=result_rows.RESULT_FIELDS).join(spread)


@caller_state_kept()
def load_model(folder: PathLikeOrStr, *, method: str | None = None) -> "Model":
    """Load the model that `writerid-bench export` wrote to `folder`.

    For a method in a file of your own, give `method` as `FILE.py:Class`.
    """
    from writerid_bench.inference.storage import read_model

    return read_model(Path(folder), method)


def _sweep(given: Mapping[str, Any]) -> "Sweep":
    from pydantic import ValidationError

    from writerid_bench.config.sweep_file import Sweep
    from writerid_bench.config.validation_errors import validation_messages

    try:
        return Sweep.model_validate(dict(given))
    except ValidationError as error:
        found = validation_messages(error, dict(given)).items()
        lines = (f"{'.'.join(map(str, ('sweep', *path)))}: {message}" for path, message in found)
        raise InputError("\n".join(lines)) from None


class _PlainProgress(Progress):
    """Prints progress as plain lines, which every kind of notebook shows."""

    def say(self, message: str) -> None:
        # A reader that has gone must not stop the sweep.
        with suppress(BrokenPipeError):
            print(message, file=sys.stderr, flush=True)

    def advance(self, message: str = "") -> None:
        if message:
            self.say(message)
