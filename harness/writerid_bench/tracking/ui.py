"""Serving MLflow's browser UI over a workspace's own store."""

import errno
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException

import psutil

from writerid_bench.errors import InputError
from writerid_bench.evaluation.selection import find_entry
from writerid_bench.tracking import tags
from writerid_bench.tracking.address import Address
from writerid_bench.tracking.annotations import annotate_once
from writerid_bench.tracking.attempts import sweep_runs
from writerid_bench.tracking.client import connected
from writerid_bench.tracking.links import HOST, Links, local_site, page, record_port
from writerid_bench.tracking.sqlite_store import ARTIFACTS, database_of
from writerid_bench.tracking.ui_proxy import Proxy
from writerid_bench.workspace.workspace import Workspace


def serve(
    workspace: Workspace, port: int, on_ready: Callable[[str], None], name: str | None = None
) -> int:
    """Serve the workspace's store until interrupted, and return the exit status.

    `on_ready` gets the link to the sweep or entry of that `name`, or else to the latest sweep.
    """
    behind = _free_port()
    try:
        proxy = Proxy(port, behind)
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"fails ({error.strerror})"
        raise InputError(f"Port {port} {cause}. Choose another with --port.") from None
    with proxy:
        experiments = annotated_sweeps(workspace)
        link = landing_link(workspace, Links(local_site(port), experiments), name)
        with _mlflow_server(workspace, behind) as server:
            while server.poll() is None and not _answers(behind):
                time.sleep(0.2)
            if server.poll() is None:
                with proxy.serving(experiments.values()):
                    record_port(workspace, port)
                    on_ready(link)
                    server.wait()
            return 1 if server.returncode else 0


def annotated_sweeps(workspace: Workspace) -> dict[str, str]:
    """Return the experiment id of each sweep in the workspace's own store, with the latest last.

    Sweeps that an earlier version wrote there get their views first.
    """
    records = workspace.readable_records()
    with connected(None, workspace) as client, client.lock:
        parents = [run for sweep, run in sweep_runs(client).items() if sweep in records]
        for parent in parents:
            annotate_once(client, records[parent.tags[tags.SWEEP]], parent)
    parents.sort(key=lambda run: run.tags[tags.WRITTEN])
    return {run.tags[tags.SWEEP]: run.experiment for run in parents}


def landing_link(workspace: Workspace, links: Links, name: str | None = None) -> str:
    """Return the link to the sweep, learning curve or entry of that name, or to the latest."""
    records = workspace.readable_records()
    if name is None:
        if not links.experiments:
            return f"{links.site}/{page('0')}"
        name = records[list(links.experiments)[-1]].sweep
    if points := [each.name for each in records.values() if each.curve == name]:
        link = links.curve(name, points)
    elif name in records:
        link = links.sweep(name)
    else:
        found = find_entry(workspace, name)
        if found.entry is found.record.control:
            raise InputError(
                f"The control has no runs. Open its sweep instead: {found.record.name}."
            )
        link = links.entry(found.record.name, found.entry.name)
    if not link:
        raise InputError(
            f"The workspace's MLflow store has no runs of '{name}'. Run its sweep again, without "
            "a tracking URI, or restore the sweep's run if it was deleted."
        )
    return link


@contextmanager
def _mlflow_server(workspace: Workspace, port: int) -> Iterator[psutil.Popen]:
    store = Address.of_file(database_of(workspace)).uri
    options = [
        *("--backend-store-uri", store, "--host", HOST, "--port", str(port)),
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
        yield server
    finally:
        with suppress(psutil.NoSuchProcess):
            processes = [*server.children(recursive=True), server]
            for process in processes:
                process.terminate()
            psutil.wait_procs(processes, timeout=10)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _answers(port: int) -> bool:
    """MLflow's first GraphQL request imports modules, and a request beside it can then fail."""
    with closing(HTTPConnection(HOST, port)) as connection, suppress(OSError, HTTPException):
        query, headers = '{"query": "{__typename}"}', {"Content-Type": "application/json"}
        connection.request("POST", "/graphql", query, headers)
        connection.getresponse().read()
        return True
    return False
