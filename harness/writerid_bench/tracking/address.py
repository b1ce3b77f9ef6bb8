"""A tracking URI, checked, and kept apart from its credentials."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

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
VARIABLES = tuple(f"MLFLOW_TRACKING_{name}" for name in ("USERNAME", "PASSWORD", "TOKEN", "URI"))


@dataclass(frozen=True)
class Address:
    public: str
    """The only form that may be shown or stored."""
    uri: str = field(repr=False)
    username: str | None = field(repr=False)
    password: str | None = field(repr=False)
    token: str | None = field(repr=False)

    @classmethod
    def parse(cls, uri: str) -> "Address":
        """Its errors never repeat the URI: in a malformed one, any part may be the password."""
        if re.fullmatch(r"(?is)file:.*|[./~].*|[a-z]:[\\/].*|[^:@]*", uri):
            raise InputError(FILE_STORE)
        try:
            public = _public(uri)
        except ValueError:
            raise InputError(
                f"--tracking-uri or MLFLOW_TRACKING_URI is not a tracking URI. {FORMS}"
            ) from None
        parts = urlsplit(uri)
        username, password, token, _ = map(os.environ.get, VARIABLES)
        username = unquote(parts.username) if parts.username else username
        password = unquote(parts.password) if parts.password else password
        address = cls(public, uri, username, password, token)
        if not address.is_server:
            _require_driver(uri)
        return address

    @property
    def is_server(self) -> bool:
        return self.public.startswith("http")

    @property
    def file(self) -> Path | None:
        """Of a SQLite database."""
        if not self.public.startswith("sqlite"):
            return None
        return Path(unquote(urlsplit(self.uri).path[1:])).resolve()

    def hidden(self, text: str) -> str:
        """For what a library or a server says."""
        parts = urlsplit(self.uri)
        options = [value for name, value in parse_qsl(parts.query) if re.search("pass|pwd", name)]
        text = text.replace(self.uri, self.public)
        for secret in filter(None, (parts.password, self.password, self.token, *options)):
            text = text.replace(secret, "***")
        return text


@contextmanager
def credentials_withheld() -> Iterator[None]:
    """From every process that starts in the block."""
    withheld = {name: os.environ.pop(name) for name in VARIABLES if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(withheld)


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
