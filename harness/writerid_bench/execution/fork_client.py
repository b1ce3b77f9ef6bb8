"""Stands in for `python SCRIPT ARGUMENT...`, by asking a fork server to run the script.

Run it as `python -I -S fork_client.py SOCKET SCRIPT ARGUMENT...`. It lives as long as the script
does, and the script is killed with it. It imports little, so that it starts at once.
"""

import marshal
import os
import socket
import sys


def _main(address: str, *command: str) -> None:
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(address)
            socket.send_fds(server, [b"\0"], [0, 1, 2])
            server.sendall(marshal.dumps((command, dict(os.environ), os.getpid())))
            started = server.recv(1)
        except OSError:
            started = b""
        if started:
            server.recv(1)
            return
    # The server has gone, which costs only time.
    os.execv(sys.executable, [sys.executable, *command])


if __name__ == "__main__":
    _main(*sys.argv[1:])
