"""Checking this machine and all its GPUs at once, without Ray."""

import os
import socket
import tempfile
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import torch

from writerid_bench.execution.doctor.device import check_all_reduce, check_networks, device_name
from writerid_bench.execution.doctor.findings import Finding, Section, failure, worst
from writerid_bench.execution.doctor.machine import check_machine
from writerid_bench.nn.device import gpu_problem, use_gpu


def check_here() -> Iterator[Section]:
    """Check this machine and each of its GPUs, or its CPU if no GPU can be used."""
    yield f"This machine ({socket.gethostname()})", check_machine()
    gpus = torch.cuda.device_count()
    if not gpus or gpu_problem():
        with use_gpu(False):
            yield "CPU", list(check_networks())
    elif gpus == 1:
        yield f"GPU 0 ({device_name()})", check_networks()
    else:
        try:
            with ProcessPoolExecutor(gpus, get_context("spawn")) as pool:
                yield from pool.map(_check_gpu, range(gpus))
                yield "All GPUs", [_reduce_in(pool, gpus)]
        except BrokenExecutor as error:
            yield "All GPUs", [failure("a GPU's process", error)]


def _reduce_in(pool: Executor, size: int) -> Finding:
    with tempfile.TemporaryDirectory() as scratch:
        reduce = partial(_all_reduce, Path(scratch, "rendezvous").as_uri(), size)
        return worst(list(pool.map(reduce, range(size))))


def _check_gpu(index: int) -> Section:
    _choose_gpu(index)
    return f"GPU {index} ({device_name()})", list(check_networks())


def _all_reduce(rendezvous: str, size: int, rank: int) -> Finding:
    _choose_gpu(rank)
    for library in ("NCCL", "GLOO"):
        os.environ.setdefault(f"{library}_SOCKET_IFNAME", "lo")
    return check_all_reduce(rendezvous, rank, size)


def _choose_gpu(index: int) -> None:
    # The processes would otherwise each start a thread for every core.
    torch.set_num_threads(1)
    if torch.cuda.is_available():
        torch.cuda.set_device(index)
