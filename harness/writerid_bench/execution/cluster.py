"""A running Ray: an embedded one that stays on loopback, or the user's own."""

import logging
import os
import signal
import socket
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import DEFAULT, patch
from urllib.parse import urlsplit

import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray.exceptions import RayError
from ray.scripts.scripts import start
from ray.util.placement_group import PlacementGroup, placement_group_table, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from writerid_bench.errors import InputError, RunError
from writerid_bench.execution.resources import Machine, TrialResources, describe_machines
from writerid_bench.execution.watchdog import watched

PATIENCE = 60
"""Seconds that a cluster has to regain the nodes that the work needs."""
FRESH_FOR = 2
CONNECT_SECONDS = 10

ANSWER_SECONDS = 120


@dataclass
class Cluster:
    scratch: Path
    shares_disk: bool
    _seen: tuple[float, list[Machine]] = (-FRESH_FOR, [])
    _short_since: float | None = None

    def machines(self) -> list[Machine]:
        if time.monotonic() - self._seen[0] > FRESH_FOR:
            resources = (node["Resources"] for node in ray.nodes() if node["Alive"])
            self._seen = time.monotonic(), list(map(_machine, resources))
        return self._seen[1]

    def require(self, *shares: TrialResources) -> None:
        """Call it while waiting for work to be placed, since Ray would wait for ever."""
        machines = self.machines()
        if not (unmet := [share for share in shares if not share.room(machines)]):
            self._short_since = None
        elif self._short_since is None:
            self._short_since = time.monotonic()
        elif time.monotonic() - self._short_since > PATIENCE:
            raise RunError(
                f"The work needs {unmet[0]}, and for {PATIENCE} seconds Ray has had only "
                f"{describe_machines(machines)}. Start the lost nodes again."
            )

    def release_reservations(self) -> None:
        """All of this run's. Ray keeps those of a dead trial until the run ends."""
        job = ray.get_runtime_context().get_job_id()
        for group, entry in placement_group_table().items():
            if group.endswith(job) and entry["state"] != "REMOVED":
                remove_placement_group(PlacementGroup(ray.PlacementGroupID.from_hex(group)))


def _machine(resources: dict[str, float]) -> Machine:
    cpus, gpus, memory = (resources.get(name, 0) for name in ("CPU", "GPU", "memory"))
    return Machine(int(cpus), int(gpus), memory / 2**30)


def without_api_server() -> AbstractContextManager[Any]:
    """It asks cloud metadata addresses as it starts, even with usage statistics off."""
    return patch.object(Node, "start_api_server")


@contextmanager
def embedded(machine: Machine) -> Iterator[Cluster]:
    # Asking for 127.0.0.1 does not keep Ray on loopback, but this switch does, on Linux too.
    with (
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        without_api_server(),
        # Nothing here autoscales or reads workers' logs, and the two would cost seconds.
        patch.multiple(Node, start_monitor=DEFAULT, start_log_monitor=DEFAULT),
        _connected() as scratch,
    ):
        resources = {"num_cpus": machine.cpus, "num_gpus": machine.gpus}
        # Ray opens its own folder to every user, so that lies within the private one.
        _init("local", **resources, include_dashboard=False, _temp_dir=str(scratch / "r"))
        with watched(scratch):
            yield Cluster(scratch, shares_disk=True)


@contextmanager
def joined(address: str) -> Iterator[Cluster]:
    """This machine must be a node of the cluster."""
    with _connected() as scratch:
        try:
            if address != "auto":
                _knock(address)
            _init(address)
        except (OSError, RayError, RuntimeError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"Cannot join the Ray cluster at {address}: {cause}\nGive its head as HOST:PORT, "
                "from a machine that is one of its nodes (`writerid-bench node --address "
                "HOST:PORT --num-cpus 0`) and has its token in ~/.ray/auth_token or RAY_AUTH_TOKEN."
            ) from None
        refuse_other_code()
        yield Cluster(scratch, shares_disk=False)


def _knock(address: str) -> None:
    """Ray tries a wrong address for minutes."""
    place = urlsplit(f"//{address}")
    if not place.hostname or not place.port or place.path:
        raise ValueError("that is not HOST:PORT or `auto`")
    socket.create_connection((place.hostname, place.port), CONNECT_SECONDS).close()


def _init(address: str, **options: Any) -> None:
    on_termination = signal.getsignal(signal.SIGTERM)
    # Ray would record the command line, which may hold a tracking server's password.
    with patch("ray._private.utils.get_entrypoint_name", return_value="writerid-bench"):
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
    signal.signal(signal.SIGTERM, on_termination)


@contextmanager
def _connected() -> Iterator[Path]:
    """Gives a scratch folder, and ends the connection before that is removed."""
    # Ray's sockets lie in here, and their paths have too small a limit for a long TMPDIR.
    base = "/tmp" if os.name == "posix" and len(tempfile.gettempdir()) > 20 else None
    with tempfile.TemporaryDirectory(prefix="wid", dir=base, ignore_cleanup_errors=True) as scratch:
        try:
            yield Path(scratch)
        finally:
            ray.shutdown()


def refuse_other_code() -> None:
    # Nested, so that it travels by value and runs whatever the node has installed.
    def version() -> str:
        try:
            from writerid_bench.source import package_version
        except ImportError as error:
            return f"no usable copy ({error})"
        return package_version()

    task = ray.remote(num_cpus=0, max_retries=0)(version)
    asked = {
        f"{node['NodeName']} ({node['NodeManagerHostname']})": task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote()
        for node in ray.nodes()
        if node["Alive"]
    }
    ours, others = version(), []
    for name, answer in asked.items():
        try:
            theirs = ray.get(answer, timeout=ANSWER_SECONDS)
        except RayError as error:
            theirs = f"not answered ({type(error).__name__})"
        if theirs != ours:
            others.append(f"The node {name} has {theirs}.")
    if others:
        raise InputError(
            f"This is writerid-bench {ours}. {' '.join(others)} Install the same code on every "
            "node, and start those nodes again."
        )


def serve_node(options: Sequence[str]) -> None:
    """`ray start --block`, with this package's environment and no call to any other host."""
    with without_api_server():
        start.main(["--block", "--disable-usage-stats", *options], "writerid-bench node")
