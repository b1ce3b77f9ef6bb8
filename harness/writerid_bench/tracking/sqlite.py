"""Moved."""

from types import SimpleNamespace

from writerid_bench.tracking.client import connected
from writerid_bench.workspace.workspace import Workspace


def embedded_store(workspace: Workspace) -> SimpleNamespace:
    with connected(None, workspace) as client:
        client.connect()
    return SimpleNamespace(name=client.address.uri)
