"""Checking a tracking URI, and keeping its credentials out of messages and other processes."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from writerid_bench.errors import InputError

FORMS = (
    "Give http(s)://[USER:PASSWORD@]HOST[:PORT], postgresql://USER:PASSWORD@HOST/DATABASE or "
    "sqlite:///FILE, with any @ / ? # in a password percent-encoded."
)
FILE_STORE = (
    "The tracking URI in MLFLOW_TRACKING_URI or --tracking-uri names a folder, and MLflow's file "
    "stores are unsupported. To use the workspace's own store, run `unset MLFLOW_TRACKING_URI` "
    "and leave out the option. For a shared one, give sqlite:///FILE or http(s)://HOST[:PORT]."
)
DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
USERNAME = "MLFLOW_TRACKING_USERNAME"
PASSWORD = "MLFLOW_TRACKING_PASSWORD"
TOKEN = "MLFLOW_TRACKING_TOKEN"
LONGEST_CAUSE = 300


_credentials_lock = threading.RLock()


@dataclass(frozen=True)
class Address:
    """A valid tracking URI, and a form of it that has no credentials."""

    public: str
    """The only form that may be shown or stored."""
    uri: str = field(repr=False)

    @classmethod
    def parse(cls, uri: str) -> Self:
        """Check a tracking URI. Errors never repeat it, since any part may be the password."""
        if re.fullmatch(r"(?is)file:.*|[./~].*|[a-z]:[\\/].*|[^:@]*", uri):
            raise InputError(FILE_STORE)
        try:
            address = cls(_public(uri), uri)
        except ValueError:
            raise InputError(
                f"--tracking-uri or MLFLOW_TRACKING_URI is not a tracking URI. {FORMS}"
            ) from None
        if not address.is_server:
            _require_driver(uri)
        return address

    @classmethod
    def of_file(cls, file: Path) -> Self:
        """Return the address of the SQLite store in `file`."""
        uri = f"sqlite:///{quote(file.as_posix(), safe='/:')}"
        return cls(uri, uri)

    @property
    def is_server(self) -> bool:
        """Whether the URI names an MLflow server rather than a database."""
        return self.public.startswith("http")

    @property
    def file(self) -> Path | None:
        """The database file, if the URI names a SQLite store."""
        if not self.public.startswith("sqlite"):
            return None
        return Path(unquote(urlsplit(self.uri).path[1:])).resolve()

    @property
    def login_variables(self) -> dict[str, str]:
        """The user name and password in a server's URI, as the variables that MLflow reads."""
        parts = urlsplit(self.uri)
        login = {USERNAME: parts.username, PASSWORD: parts.password} if self.is_server else {}
        return {name: unquote(value) for name, value in login.items() if value}

    def redact(self, text: str) -> str:
        """Return what a library or a server said, without any password or token."""
        parts = urlsplit(self.uri)
        secrets = [value for name, value in parse_qsl(parts.query) if re.search("pass|pwd", name)]
        secrets += [parts.password or "", unquote(parts.password or "")]
        secrets += [os.environ.get(name, "") for name in (PASSWORD, TOKEN)]
        text = text.replace(self.uri, self.public)
        for secret in filter(None, secrets):
            text = text.replace(secret, "***")
        return text

    def explain(self, error: Exception) -> str:
        """Return one short line, without credentials, that says why using this store failed."""
        cause: BaseException = error
        while inner := cause.__cause__ or cause.__context__:
            cause = inner
        # A failed connection is wrapped many times, and only the innermost error is readable.
        unreachable = isinstance(cause, OSError) or type(cause).__module__.startswith("urllib3")
        text = self.redact(str(cause if unreachable else error)).partition("\n[SQL")[0]
        line = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)[:LONGEST_CAUSE]
        return f"{self.public}: {line.strip(' .')}."


@contextmanager
def credentials_withheld() -> Iterator[None]:
    """Keep MLflow's credentials from the processes that start in the block, such as Ray's.

    MLflow reads them from the environment, so requests to a server wait until the block has ended.
    """
    with _credentials_lock:
        names = os.environ.keys() & {USERNAME, PASSWORD, TOKEN, "MLFLOW_TRACKING_URI"}
        withheld = {name: os.environ.pop(name) for name in names}
        try:
            yield
        finally:
            os.environ.update(withheld)


def wait_for_credentials() -> None:
    """Return as soon as no other thread is in a `credentials_withheld` block."""
    with _credentials_lock:
        pass


def _public(uri: str) -> str:
    parts = urlsplit(uri)
    kind, host = parts.scheme.partition("+")[0], parts.netloc.rpartition("@")[2]
    if kind == "sqlite":
        valid = not parts.netloc and parts.path[1:] not in ("", ":memory:")
    elif kind in DATABASES:
        valid = parts.netloc.count("@") <= 1 and "@" not in parts.path + parts.query
    else:
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and not parts.query
        valid = valid and "@" not in parts.path
    if not valid or parts.port == 0 or parts.fragment or not uri.startswith(f"{parts.scheme}://"):
        raise ValueError
    return f"{parts.scheme}://{host}{parts.path.rstrip('/')}"


def _require_driver(uri: str) -> None:
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        make_url(uri).get_dialect().import_dbapi()
    except (ImportError, ArgumentError) as error:
        raise InputError(
            f"The tracking URI needs a database driver: {error}. For PostgreSQL, install "
            "this package with its `postgresql` extra."
        ) from None
