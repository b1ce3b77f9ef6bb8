"""Explaining a read-only disk or a missing permission, wherever a command meets one."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from writerid_bench.errors import InputError


@contextmanager
def access_explained() -> Iterator[None]:
    """Turns a refused file operation into an InputError."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EROFS, errno.EACCES, errno.EPERM) or not error.filename:
            raise
        raise InputError(
            f"Cannot use {error.filename}: {error.strerror}. "
            "Change its permissions, or work on a copy that you can write to."
        ) from error
