"""A process that imports libraries once, and forks a copy of itself for each of Ray's workers.

A new worker would otherwise spend seconds on imports. The server starts while the driver is still
reading its data, and `fork_client.py` stands in for each worker among Ray's own processes.
"""

import gc
import marshal
import os
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from writerid_bench.execution import fork_client
from writerid_bench.execution.local_node import EMBEDDED_VARIABLES, private_folder


@contextmanager
def fork_server() -> Iterator[list[str] | None]:
    """Run a fork server within the block, and give the command that stands in for `python`.

    Forking after such imports is safe only on Linux, so any other system gets None.
    """
    if sys.platform != "linux":
        yield None
        return
    variables = {
        # The server must import the same copy of this package as the driver has.
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        # Threads would not survive a fork, and each task sets their number itself.
        "OPENBLAS_NUM_THREADS": "1",
    }
    with private_folder() as folder:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address := str(folder / "fork"))
            listener.listen()
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
                env={**os.environ, **EMBEDDED_VARIABLES, **variables},
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        with server:
            try:
                yield [sys.executable, "-I", "-S", fork_client.__file__, address]
            finally:
                server.kill()


def _serve(listener: socket.socket) -> socket.socket:
    """Fork for each client until the driver has died. Only a fork returns, with its client."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # The driver never writes, so its pipe is ready only once the system has closed it.
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        client = listener.accept()[0]
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return client
        client.close()
    shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)
    sys.exit()


def _take_over(client: socket.socket) -> list[str]:
    """Take the client's streams, environment and limits, end with it, and return its command."""
    import fcntl
    import resource

    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    with client.makefile("rb") as request:
        command, variables, pid = marshal.load(request)
    os.environ.clear()
    os.environ.update(variables)
    # Ray raises this limit as it starts, which is after the server did.
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.prlimit(pid, resource.RLIMIT_NOFILE))
    # Ray kills a worker's whole group, and has the system kill workers first if memory runs out.
    os.setpgid(0, 0)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text(Path(f"/proc/{pid}/oom_score_adj").read_text())
    # The system sends this signal when the client's end closes, whatever this process is doing.
    fcntl.fcntl(client, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(client, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(client, fcntl.F_SETFL, os.O_ASYNC)
    client.sendall(b"\0")
    client.detach()
    return list(command)


def _main(descriptor: str) -> None:
    # All that is imported here lives to the end, and a collection in a fork would copy its pages.
    gc.disable()
    import numpy as np

    from writerid_bench.execution.preloading import preload
    from writerid_bench.execution.ray_hooks import without_worker_setup

    preload()
    gc.freeze()
    gc.enable()
    sys.argv = without_worker_setup(_take_over(_serve(socket.socket(fileno=int(descriptor)))))
    # Every fork would otherwise draw the same numbers.
    np.random.seed()  # noqa: NPY002
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _main(*sys.argv[1:])
