"""Starting an embedded Ray that stays on loopback, joining the user's cluster, or serving it."""

import gc
import logging
import signal
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from writerid_bench.errors import InputError
from writerid_bench.execution import ray_hooks
from writerid_bench.execution.local_node import EMBEDDED_VARIABLES, WORKER_VARIABLES, private_folder
from writerid_bench.execution.resources import Machine, autoscaled_machines
from writerid_bench.execution.watchdog import watched
from writerid_bench.process_state import environment, log_level_kept

NODE_LIST_SECONDS = 2
"""How long Ray's list of live nodes is used before it is asked for again."""
CONNECT_SECONDS = 10
ANSWER_SECONDS = 120


@dataclass
class Cluster:
    """The Ray that this process is connected to."""

    scratch: Path
    """A private folder that is removed when the connection ends."""
    embedded: bool
    """Whether this process started it, so that its one node shares the driver's disk."""
    autoscaled: Sequence[Machine] = ()
    """All the nodes that an autoscaler can provide, if there is one."""
    _listed: tuple[float, list[Machine]] = (-NODE_LIST_SECONDS, [])

    def machines(self) -> list[Machine]:
        """Return the nodes to plan for. Work that waits for them makes an autoscaler add them."""
        return list(self.autoscaled) or self.live_machines()

    def live_machines(self) -> list[Machine]:
        """Return the CPUs, GPUs and memory of each live node."""
        if time.monotonic() - self._listed[0] > NODE_LIST_SECONDS:
            resources = (node["Resources"] for node in live_nodes().values())
            self._listed = time.monotonic(), list(map(_machine, resources))
        return self._listed[1]


def live_nodes() -> dict[str, dict[str, Any]]:
    """Return Ray's description of each live node, under a name for messages."""
    nodes: dict[str, dict[str, Any]] = {}
    for node in filter(lambda node: node["Alive"], ray.nodes()):
        name = f"{node['NodeName']} ({node['NodeManagerHostname']})"
        nodes[f"{name} {node['NodeID'][:6]}" if name in nodes else name] = node
    return nodes


def _machine(resources: dict[str, float]) -> Machine:
    cpus, gpus, memory = (resources.get(name, 0) for name in ("CPU", "GPU", "memory"))
    return Machine(int(cpus), int(gpus), memory / 2**30)


@contextmanager
def embedded(machine: Machine, python: Sequence[str] | None = None) -> Iterator[Cluster]:
    """Run a Ray with the machine's CPUs and GPUs within the block. It listens only on loopback.

    `python` is the command of a fork server that is to start Ray's workers and agents.
    """
    with (
        environment(EMBEDDED_VARIABLES),
        ray_hooks.workers_started_by(python) if python else nullcontext(),
        ray_hooks.applied(ray_hooks.LOOPBACK_ONLY, ray_hooks.NO_API_SERVER),
        ray_hooks.applied(ray_hooks.NO_AUTOSCALER, ray_hooks.NO_LOG_MONITOR),
        _connected() as scratch,
    ):
        resources = {"num_cpus": machine.cpus, "num_gpus": machine.gpus}
        # Ray opens its own folder to every user, so that lies within the private one.
        _init("local", **resources, include_dashboard=False, _temp_dir=str(scratch / "r"))
        with watched(scratch):
            yield Cluster(scratch, embedded=True)


@contextmanager
def joined(address: str) -> Iterator[Cluster]:
    """Connect to the Ray cluster at `address` within the block. This machine must be a node."""
    autoscaled = autoscaled_machines()
    with _connected() as scratch:
        try:
            if address != "auto":
                _require_listening(address)
            _init(address)
        except (OSError, RayError, RuntimeError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"Cannot join the Ray cluster at {address}: {cause}\nGive its head as HOST:PORT, "
                "from a machine that is one of its nodes (`writerid-bench node --address "
                "HOST:PORT --num-cpus 0`) and has its token in ~/.ray/auth_token or RAY_AUTH_TOKEN."
            ) from None
        _refuse_other_code()
        yield Cluster(scratch, embedded=False, autoscaled=autoscaled)


def _require_listening(address: str) -> None:
    """Ray tries a wrong address for minutes."""
    parts = urlsplit(f"//{address}")
    if not parts.hostname or not parts.port or parts.path:
        raise ValueError("that is not HOST:PORT or `auto`")
    socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()


def _init(address: str, **options: Any) -> None:
    on_termination = signal.getsignal(signal.SIGTERM)
    with ray_hooks.applied(ray_hooks.NO_COMMAND_LINE, ray_hooks.NO_UV_UPLOAD):
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
    signal.signal(signal.SIGTERM, on_termination)


@contextmanager
def _connected() -> Iterator[Path]:
    """Give a scratch folder, and end the connection before that is removed."""
    with private_folder() as scratch, log_level_kept("ray"):
        try:
            yield scratch
        finally:
            _shut_down()


def _shut_down() -> None:
    """Ray ends the program if another thread's garbage collection frees an object ref meanwhile."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        ray.shutdown()
    finally:
        if collecting:
            gc.enable()


def _refuse_other_code() -> None:
    # Nested, so that it travels by value and runs whatever the node has installed.
    def version() -> str:
        try:
            from writerid_bench.source import package_version
        except ImportError as error:
            return f"no usable copy ({error})"
        return package_version()

    task = ray.remote(num_cpus=0, max_retries=0)(version)
    asked = {
        name: task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote()
        for name, node in live_nodes().items()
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
    """Run `ray start --block` with these options, and with no call to any other host."""
    with environment(WORKER_VARIABLES), ray_hooks.applied(ray_hooks.NO_API_SERVER):
        ray_hooks.ray_start(["--block", "--disable-usage-stats", *options], "writerid-bench node")
