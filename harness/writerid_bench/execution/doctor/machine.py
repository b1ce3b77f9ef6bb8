"""Checking a machine's libraries, memory, shared memory and NVIDIA driver."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import torch

from writerid_bench.execution.doctor.findings import Finding
from writerid_bench.execution.resources import Machine
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.nn.device import gpu_problem
from writerid_bench.trials.provenance import library_versions

SHARED_MEMORY = Path("/dev/shm")
STORE_FRACTION, SMALLEST_STORE_CAP = 0.3, 10**10
"""By default Ray's object store takes this fraction of the memory. Ray shrinks it to fit the shared
memory, but to no fewer than this many bytes."""
DRIVER_SECONDS = 15


def check_machine(store_bytes: float | None = None) -> Iterator[Finding]:
    """Check this machine. On a node, `store_bytes` is the size of Ray's object store."""
    versions = library_versions()
    yield Finding("versions", ", ".join(f"{name} {versions[name]}" for name in versions))

    machine, needed = Machine.here(look_for_gpus=False), DiffusionEncoder.appetite.memory_gb
    text = f"{machine.memory_gb:.1f} GB for {machine.cpus} CPUs."
    if machine.memory_gb >= needed:
        yield Finding("memory", text)
    else:
        yield Finding("memory", f"{text} A network or `fusion` needs {needed:g} GB.", "warning")

    if SHARED_MEMORY.is_dir():
        default = min(STORE_FRACTION * machine.memory_gb * 2**30, SMALLEST_STORE_CAP)
        yield _check_shared_memory(store_bytes or default)
    yield _check_driver()


def _check_shared_memory(store_bytes: float) -> Finding:
    size = shutil.disk_usage(SHARED_MEMORY).total
    text = f"{size / 2**30:.1f} GB in {SHARED_MEMORY}."
    if size > store_bytes:
        return Finding("shared memory", text)
    advice = (
        f"Ray's object store of {store_bytes / 2**30:.1f} GB does not fit, and goes to the disk. "
        "Enlarge it, with --shm-size in Docker, or give the node a lower --object-store-memory."
    )
    return Finding("shared memory", f"{text} {advice}", "warning")


def _check_driver() -> Finding:
    driver, count = _driver_version(), torch.cuda.device_count()
    text = f"NVIDIA {driver or 'of unknown version'}, with {count} GPUs that torch sees."
    if count and (problem := gpu_problem()):
        return Finding("driver", f"{text} {problem}", "FAILED")
    if count:
        return Finding("driver", f"{text} Torch is built for CUDA {torch.version.cuda}.")
    if driver:
        advice = "Install a CUDA build of torch, and see that CUDA_VISIBLE_DEVICES hides no GPU."
        return Finding("driver", f"{text} {advice}", "warning")
    return Finding("driver", "There is no NVIDIA GPU, so networks run on the CPU.")


def _driver_version() -> str | None:
    command = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        listed = subprocess.run(command, capture_output=True, check=True, timeout=DRIVER_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return None
    return listed.stdout.decode().partition("\n")[0].strip()
