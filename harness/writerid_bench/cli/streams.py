"""Standard output and error that outlive their readers, as under `run | head -1`."""

import errno
import io
import os
import sys
from typing import Any, TextIO


def survive_closed_streams() -> None:
    """From now on, what nobody reads any more is dropped, and the command carries on."""
    sys.stdout, sys.stderr = _reopened(sys.stdout, 1), _reopened(sys.stderr, 2)


class _Output(io.FileIO):
    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            hung_up = error.errno == errno.EIO and not self.seekable()
            if not (hung_up or isinstance(error, ConnectionError)):
                raise
            _discard(self.fileno())
            return len(content)


def _reopened(stream: Any, descriptor: int) -> TextIO:
    if stream is None:
        _discard(descriptor)
        stream = io.TextIOWrapper(io.BytesIO())
    raw = _Output(descriptor, "w", closefd=False)
    return io.TextIOWrapper(
        raw if stream.write_through else io.BufferedWriter(raw),
        stream.encoding,
        "backslashreplace",
        line_buffering=stream.line_buffering,
        write_through=stream.write_through,
    )


def _discard(descriptor: int) -> None:
    """Libraries and child processes write to the descriptor too."""
    if (null := os.open(os.devnull, os.O_WRONLY)) != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    os.set_inheritable(descriptor, True)
