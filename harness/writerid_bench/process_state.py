"""Changing the process's environment and logging for a while, and then putting them back."""

import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set these environment variables within the block, and no longer."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        _set_variables(before)


@contextmanager
def log_level_kept(name: str) -> Iterator[logging.Logger]:
    """Give the named logger, and put its level back after the block."""
    logger = logging.getLogger(name)
    level = logger.level
    try:
        yield logger
    finally:
        logger.setLevel(level)


@contextmanager
def caller_state_kept() -> Iterator[None]:
    """Undo what libraries do to the environment, logging and `sys.excepthook` within the block.

    Ray, OpenCV and others change them as they are imported. A logger that a library creates in
    the block is its own, and stays as the library made it.
    """
    variables, excepthook = dict(os.environ), sys.excepthook
    record_factory = logging.getLogRecordFactory()
    loggers = [
        (each, each.level, list(each.handlers), each.propagate, each.disabled)
        for each in (logging.root, *logging.root.manager.loggerDict.values())
        if isinstance(each, logging.Logger)
    ]
    try:
        yield
    finally:
        _set_variables(dict.fromkeys(os.environ) | variables)
        sys.excepthook = excepthook
        logging.setLogRecordFactory(record_factory)
        for logger, level, handlers, propagate, disabled in loggers:
            logger.handlers, logger.propagate, logger.disabled = handlers, propagate, disabled
            if logger.level != level:
                logger.setLevel(level)


def _set_variables(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        elif os.environ.get(name) != value:
            os.environ[name] = value
