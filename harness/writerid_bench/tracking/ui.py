"""MLflow's own UI over a workspace."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from writerid_bench.errors import InputError
from writerid_bench.tracking.connecting import connected
from writerid_bench.tracking.links import table_link
from writerid_bench.tracking.sqlite import ARTIFACTS
from writerid_bench.tracking.tags import KIND, WRITTEN
from writerid_bench.workspace.workspace import Workspace

HOST = "127.0.0.1"


def serve(workspace: Workspace, port: int, on_ready: Callable[[str], None]) -> int:
    """Serve until interrupted. `on_ready` gets the address of the latest sweep's runs table."""
    if _answers(port):
        raise InputError(f"Port {port} is in use. Choose another with --port.")
    with connected(None, workspace) as store:
        sweeps = [run for run in store.runs(KIND, "sweep") if not run.deleted]
    sweeps.sort(key=lambda run: run.tags.get(WRITTEN, ""))
    experiment = sweeps[-1].experiment if sweeps else "0"

    options = [
        *("--backend-store-uri", store.name, "--host", HOST, "--port", str(port)),
        *("--default-artifact-root", (workspace.root / ARTIFACTS).as_uri(), "--no-serve-artifacts"),
        *("--workers", "1", "--uvicorn-opts", "--log-level warning"),
    ]
    # With its job runners and default workers, the server takes 16 processes and 2.5 GB.
    server = psutil.Popen(
        [sys.executable, "-m", "mlflow", "server", *options],
        env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        stdout=subprocess.DEVNULL,
        cwd=workspace.root,
    )
    try:
        while server.poll() is None and not _answers(port):
            time.sleep(0.2)
        if server.poll() is None:
            on_ready(table_link(f"http://{HOST}:{port}", experiment))
        return 1 if server.wait() else 0
    finally:
        with suppress(psutil.NoSuchProcess):
            family = [*server.children(recursive=True), server]
            for process in family:
                process.terminate()
            psutil.wait_procs(family, timeout=10)


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
