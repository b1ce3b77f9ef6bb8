"""Checking every node of a Ray cluster and all its GPUs at once."""

import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from writerid_bench.errors import RunError
from writerid_bench.execution.cluster import joined, live_nodes
from writerid_bench.execution.doctor.findings import Finding, Section, failure, worst
from writerid_bench.execution.worker import reserved_gpu

START_SECONDS = 20
"""A GPU that Ray has not handed over within this time is taken to be in use."""
CHECK_SECONDS = 180
"""A check that has not ended within this time has failed."""


class _Checker:
    """A process on one node, which holds one of its GPUs or none. It imports torch on first use."""

    def machine(self, store_bytes: float) -> list[Finding]:
        from writerid_bench.execution.doctor.machine import check_machine

        return list(check_machine(store_bytes))

    def networks(self, gpus: int) -> list[Finding]:
        from writerid_bench.execution.doctor.device import check_networks, device_name

        try:
            with reserved_gpu(gpus):
                return [Finding("device", device_name()), *check_networks()]
        except RunError as error:
            return [Finding("device", str(error), "FAILED")]

    def rendezvous(self) -> str:
        with socket.create_server((ray.util.get_node_ip_address(), 0)) as unused:
            return "tcp://{}:{}".format(*unused.getsockname())

    def all_reduce(self, rendezvous: str, rank: int, size: int) -> list[Finding]:
        from writerid_bench.execution.doctor.device import check_all_reduce

        return [check_all_reduce(rendezvous, rank, size)]


def check_cluster(address: str) -> Iterator[Section]:
    """Check each node of the cluster at `address`, and each free GPU, or else the node's CPU."""
    with joined(address):
        nodes = live_nodes()
        plain = {name: _checker_on(node, gpus=0) for name, node in nodes.items()}
        on_gpus = {
            f"GPU {number} of {name}": _checker_on(node, gpus=1)
            for name, node in nodes.items()
            for number in range(int(node["Resources"].get("GPU", 0)))
        }
        free = _started(on_gpus)
        checks = {}
        for name, node in nodes.items():
            has = node["Resources"]
            checks[f"The node {name}"] = plain[name].machine.remote(has["object_store_memory"])
            if has.get("CPU") and not has.get("GPU"):
                checks[f"The CPU of {name}"] = plain[name].networks.remote(0)
        checks |= {title: checker.networks.remote(1) for title, checker in free.items()}

        for title, findings in zip(checks, _answers(list(checks.values())), strict=True):
            if worst(findings).status == "FAILED":
                free.pop(title, None)
                on_gpus.pop(title, None)
            yield title, findings
        for title in sorted(on_gpus.keys() - free.keys()):
            yield title, [Finding("device", "It is in use, and was not checked.", "warning")]
        if len(free) > 1:
            yield "All GPUs", [_all_reduce(list(free.values()))]


def _checker_on(node: Mapping[str, Any], gpus: int) -> Any:
    there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
    actor: Any = ray.remote(_Checker)
    return actor.options(num_cpus=0, num_gpus=gpus, scheduling_strategy=there).remote()


def _started(checkers: Mapping[str, Any]) -> dict[str, Any]:
    """Return the checkers that get their GPUs in time. The others give up their claim."""
    starts = {title: checker.__ray_ready__.remote() for title, checker in checkers.items()}
    _, late = ray.wait(list(starts.values()), num_returns=len(starts), timeout=START_SECONDS)
    for title in (title for title in starts if starts[title] in late):
        ray.kill(checkers[title])
    return {title: checkers[title] for title in starts if starts[title] not in late}


def _all_reduce(checkers: Sequence[Any]) -> Finding:
    rendezvous, size = checkers[0].rendezvous.remote(), len(checkers)
    sums = [each.all_reduce.remote(rendezvous, rank, size) for rank, each in enumerate(checkers)]
    return worst([finding for findings in _answers(sums) for finding in findings])


def _answers(checks: Sequence[Any]) -> Iterator[list[Finding]]:
    deadline = time.monotonic() + CHECK_SECONDS
    for check in checks:
        try:
            yield ray.get(check, timeout=max(0, deadline - time.monotonic()))
        except RayError as error:
            yield [failure("no answer", getattr(error, "cause", None) or error)]
