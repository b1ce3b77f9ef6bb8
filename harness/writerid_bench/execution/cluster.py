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
            with patch.object(Node, "start_api_server"):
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
