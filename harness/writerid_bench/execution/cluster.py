"""An embedded Ray that stays on loopback."""

import logging
import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import ray
from ray._private.node import Node

from writerid_bench.execution.resources import Machine

WORKER_ENVIRONMENT = {
    # glibc otherwise returns every large array to the kernel and faults it in again, which
    # costs a network on the CPU a third of its speed.
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    # The driver has fetched all weights.
    "HF_HUB_OFFLINE": "1",
}


@contextmanager
def embedded_ray(machine: Machine) -> Iterator[Path]:
    """Runs Ray for the block, and gives a scratch folder that goes with it."""
    on_termination = signal.getsignal(signal.SIGTERM)
    # Ray's sockets lie in here, and their paths have too small a limit for a long TMPDIR.
    base = "/tmp" if os.name == "posix" and len(tempfile.gettempdir()) > 20 else None
    with tempfile.TemporaryDirectory(prefix="wid", dir=base, ignore_cleanup_errors=True) as scratch:
        try:
            # The API server asks cloud metadata addresses as it starts, even with usage statistics
            # and the dashboard off. Tune does not need it.
            with patch.object(Node, "start_api_server"), patch.dict(os.environ, WORKER_ENVIRONMENT):
                ray.init(
                    address="local",
                    num_cpus=machine.cpus,
                    num_gpus=machine.gpus,
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                    _temp_dir=scratch,
                )
            signal.signal(signal.SIGTERM, on_termination)
            yield Path(scratch)
        finally:
            ray.shutdown()
