"""From an address, or none, to a store. Each kind is imported only when it is needed."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from writerid_bench.errors import InputError
from writerid_bench.tracking.address import Address
from writerid_bench.tracking.watch import Watch
from writerid_bench.workspace.workspace import Workspace

if TYPE_CHECKING:
    from writerid_bench.tracking.store import Store

LONGEST_CAUSE = 300


def connect(address: Address | None, workspace: Workspace, watch: Watch) -> "Store":
    import mlflow

    # What fails is raised too, and a log line could hold a credential.
    for library in (mlflow.__name__, "alembic"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    if address and address.is_server:
        from writerid_bench.tracking.server import Server

        return Server(address, watch)

    from writerid_bench.tracking.database import Database
    from writerid_bench.tracking.sqlite import ARTIFACTS, SqliteStore, embedded_store

    if not address:
        return embedded_store(workspace)
    if address.file:
        return SqliteStore(address.file)
    home = os.environ.get("MLFLOW_DEFAULT_ARTIFACT_ROOT") or (workspace.root / ARTIFACTS).as_uri()
    return Database(address.uri, address.public, home, watch)


@contextmanager
def connected(uri: str | None, workspace: Workspace) -> Iterator["Store"]:
    """For a command that cannot do without the store. Any trouble with it is an InputError."""
    from mlflow.exceptions import MlflowException
    from requests import RequestException
    from sqlalchemy.exc import SQLAlchemyError

    address = Address.parse(uri) if uri else None
    if address and address.file and not address.file.is_file():
        raise InputError(f"There is no MLflow store at {address.file}. Check the tracking URI.")
    try:
        yield connect(address, workspace, Watch())
    except (MlflowException, RequestException, SQLAlchemyError) as error:
        advice = " Check that it is up, and the tracking URI and credentials." if address else ""
        raise InputError(f"Cannot use MLflow. {explained(error, address)}{advice}") from None


def is_collision(error: Exception) -> bool:
    """Whether it is what a store says when another driver has just made or discarded something."""
    from sqlalchemy.exc import IntegrityError

    codes = ("RESOURCE_ALREADY_EXISTS", "INVALID_PARAMETER_VALUE", "BAD_REQUEST")
    return isinstance(error, IntegrityError) or getattr(error, "error_code", None) in codes


def explained(error: Exception, address: Address | None) -> str:
    """A short line without credentials."""
    if isinstance(error, InputError):
        return str(error)
    cause: BaseException = error
    while inner := cause.__cause__ or cause.__context__:
        cause = inner
    # Of a failed connection's many wrappings, only the innermost is readable.
    unreachable = isinstance(cause, OSError) or type(cause).__module__.startswith("urllib3")
    text = str(cause if unreachable else error)
    text = address.hidden(text) if address else text
    line = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text.partition("\n[SQL")[0])[:LONGEST_CAUSE]
    return f"{address.public if address else 'Its store'}: {line.strip(' .')}."
