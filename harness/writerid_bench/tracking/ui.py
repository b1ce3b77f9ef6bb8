"""MLflow's browser UI: serving it over a workspace, and links to its pages."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import quote, urlencode

import psutil

from writerid_bench.errors import InputError
from writerid_bench.tracking import tags
from writerid_bench.tracking.address import Address
from writerid_bench.tracking.client import connected
from writerid_bench.tracking.sqlite_store import ARTIFACTS
from writerid_bench.workspace.workspace import Workspace

HOST = "127.0.0.1"
DEFAULT_SITE = f"http://{HOST}:5000"
"""Where `writerid-bench ui` serves, and `mlflow server` too."""


def serve(workspace: Workspace, port: int, on_ready: Callable[[str], None]) -> int:
    """Serve the workspace's store until interrupted, and return the exit status.

    `on_ready` gets the link to the latest sweep's runs.
    """
    if _is_listening(port):
        raise InputError(f"Port {port} is in use. Choose another with --port.")
    with connected(None, workspace) as client:
        sweeps = [run for run in client.search(tags.KIND, "sweep") if not run.deleted]
    sweeps.sort(key=lambda run: run.tags.get(tags.WRITTEN, ""))
    experiment = sweeps[-1].experiment if sweeps else "0"

    options = [
        *("--backend-store-uri", client.address.uri, "--host", HOST, "--port", str(port)),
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
        while server.poll() is None and not _is_listening(port):
            time.sleep(0.2)
        if server.poll() is None:
            on_ready(_table_link(f"http://{HOST}:{port}", experiment))
        return 1 if server.wait() else 0
    finally:
        with suppress(psutil.NoSuchProcess):
            processes = [*server.children(recursive=True), server]
            for process in processes:
                process.terminate()
            psutil.wait_procs(processes, timeout=10)


def entry_link(experiment: str, sweep: str, entry: str, uri: str | None = None) -> str:
    """Return the link to the table of an entry's runs, on the server `uri` or else under `ui`.

    `experiment` is an id from `download_workspace` or `embedded_experiments`.
    """
    address = Address.parse(uri) if uri else None
    site = address.public if address and address.is_server else DEFAULT_SITE
    search = f"tags.`{tags.ENTRIES}` LIKE '%{tags.entry_key(sweep, entry)}%'"
    return _table_link(site, experiment, searchFilter=search)


def _table_link(site: str, experiment: str, **options: str) -> str:
    query = urlencode({"workflowType": "machine_learning", **options}, quote_via=quote)
    return f"{site}/#/experiments/{quote(experiment, safe='')}/runs?{query}"


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
