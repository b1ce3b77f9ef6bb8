"""A Ray cluster of real processes on loopback, whose worker nodes cannot see the study's files."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
from huggingface_hub.constants import HF_HUB_CACHE

from tests.end_to_end.program import PROGRAM

PATIENCE = 180
# Ray swaps 127.0.0.1 for the address of a real interface.
HOST = "127.0.0.2"
EVERY_NODE = [f"--node-ip-address={HOST}", "--object-store-memory=200000000"]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def lines(file):
    return file.read_text().splitlines() if file.exists() else []


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def family_of(process):
    with suppress(psutil.NoSuchProcess):
        return [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    return []


def kill_node(node):
    for process in family_of(node):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    node.wait()


class Cluster:
    def __init__(self, stack, hidden):
        self._stack, self._hidden, self._nodes = stack, hidden, []
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        self.address = f"{HOST}:{(port := free_port())}"
        self._start([], "--head", f"--port={port}", f"--temp-dir={self._folder}", "--num-cpus=0")

    def add_node(self, cpus, gpus=0, *more, **environment):
        hide = [f"mount -t tmpfs none '{each}'" for each in (*self._hidden, HF_HUB_CACHE)]
        unshare = ["unshare", "-rm", "sh", "-c", " && ".join([*hide, 'exec "$@"']), "node"]
        options = f"--address={self.address}", f"--num-cpus={cpus}", f"--num-gpus={gpus}"
        return self._start(unshare, *options, *more, **environment)

    def logs(self):
        return [file for file in self._folder.glob("session_latest/logs/**/*") if file.is_file()]

    def workers(self):
        """The processes that hold a task or an actor."""
        family = (process for node in self._nodes for process in family_of(node))
        names = {}
        for process in family:
            with suppress(psutil.NoSuchProcess):
                names[process] = process.name()
        idle = ("ray::IDLE", "ray::Dashboard", "ray::RuntimeEnv", "ray::_Autoscaling")
        return {p: n for p, n in names.items() if n.startswith("ray::") and not n.startswith(idle)}

    def _start(self, before, *options, **environment):
        log = self._folder / f"{time.monotonic_ns()}.log"
        with log.open("w") as output:
            node = subprocess.Popen(
                [*before, PROGRAM, "node", *options, *EVERY_NODE],
                env=os.environ | {"PYTHONUNBUFFERED": "1", **environment},
                cwd="/",
                stdout=output,
                stderr=output,
            )
        self._stack.callback(kill_node, node)
        self._nodes.append(node)
        wait_until(lambda: "block forever" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()
        return node


@contextmanager
def cluster(monkeypatch, *hidden):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("WRITERID_PRETEND_GPUS", "1")
    monkeypatch.setenv("RAY_AUTH_TOKEN", os.urandom(32).hex())
    with ExitStack() as stack:
        yield Cluster(stack, hidden)
