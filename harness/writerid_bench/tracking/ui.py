"""Serving MLflow's browser UI over a workspace's own store."""

import errno
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread
from urllib.parse import quote, urlencode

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

DEFAULT_SITE = f"http://{HOST}:5000"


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
        link = landing_link(workspace, local_site(port), name)
        with _mlflow_server(workspace, behind) as server:
            while server.poll() is None and not _is_listening(behind):
                time.sleep(0.2)
            if server.poll() is None:
                Thread(target=proxy.serve_forever, daemon=True).start()
                record_port(workspace, port)
                on_ready(link)
            return 1 if server.wait() else 0


def landing_link(workspace: Workspace, site: str, name: str | None = None) -> str:
    """Return the link to the sweep or entry of that name, or else to the latest sweep.

    Sweeps that an earlier version wrote to the workspace's store get their views first.
    """
    records = workspace.readable_records()
    with connected(None, workspace) as client, client.lock:
        parents = {sweep: run for sweep, run in sweep_runs(client).items() if sweep in records}
        for sweep, parent in parents.items():
            annotate_once(client, records[sweep], parent)
    links = Links(site, {sweep: run.experiment for sweep, run in parents.items()})
    if name is None:
        latest = max(parents, key=lambda sweep: parents[sweep].tags[tags.WRITTEN], default="")
        return links.sweep(latest) or f"{site}/{page('0')}"
    if name in records:
        link = links.sweep(name)
    else:
        found = find_entry(workspace, name)
        if found.entry is found.record.control:
            raise InputError(f"The control has no runs. Give its sweep, {found.record.name}.")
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


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
