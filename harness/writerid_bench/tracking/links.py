"""Links to the pages of MLflow's UI. Making one does not import MLflow."""

import ipaddress
import json
import socket
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

from writerid_bench.errors import InputError
from writerid_bench.files import atomic_write
from writerid_bench.tracking import tags
from writerid_bench.tracking.address import Address
from writerid_bench.tracking.sqlite_store import ARTIFACTS
from writerid_bench.workspace.workspace import Workspace

HOST, DEFAULT_PORT = "127.0.0.1", 5000
PORT_FILE = f"{ARTIFACTS}/ui-port"


@dataclass(frozen=True)
class Links:
    """Makes links to sweeps' runs. A link is None if there is no site, or no run of that sweep."""

    site: str | None
    """The address of MLflow's UI, as `readers_site` gives it."""
    experiments: Mapping[str, str]
    """Each sweep's experiment id, from `download_workspace` or `embedded_experiments`."""

    def sweep(self, sweep: str) -> str | None:
        """Return the link to a sweep's configurations, with the best by validation first."""
        return self._view(sweep, tags.view_key(sweep))

    def entry(self, sweep: str, entry: str) -> str | None:
        """Return the link to an entry's configurations, with the best by validation first."""
        return self._view(sweep, tags.view_key(sweep, entry))

    def winners(self, sweep: str, entry: str) -> str | None:
        """Return the link to the charts of an entry's fold winners, with their training curves."""
        return self._view(sweep, tags.view_key(sweep, entry, "winners"), compareRunsMode="CHART")

    def curve(self, curve: str, points: Iterable[str]) -> str | None:
        """Return the link to the entries at every point of a learning curve, given their names."""
        ids = [self.experiments[point] for point in points if point in self.experiments]
        if self.site is None or not ids:
            return None
        query = _query(experiments=json.dumps(ids), viewStateShareKey=tags.curve_key(curve))
        return f"{self.site}/#/compare-experiments/s?{query}"

    def _view(self, sweep: str, key: str, **options: str) -> str | None:
        if self.site is None or sweep not in self.experiments:
            return None
        return f"{self.site}/{page(self.experiments[sweep], viewStateShareKey=key, **options)}"


def page(experiment: str, *path: str, **options: str) -> str:
    """Return a link within MLflow's UI: to an experiment's runs, or to the `path` below those."""
    route = "/".join(quote(part, safe="") for part in ("experiments", experiment, "runs", *path))
    return f"#/{route}?{_query(**options)}"


def readers_site(
    workspace: Workspace, folder: Path, uri: str | None, given: str | None = None
) -> str | None:
    """Return the address of MLflow's UI for a page that is written to `folder`, if it has one.

    That is the one `given` by the user, or the server at `uri`, or without a `uri` the one that
    `ui` last served on. A loopback address is only for a page in the workspace. Any other folder
    may be published, and there it would lead to each reader's own machine.
    """
    if given:
        with suppress(InputError):
            if (address := Address.parse(given)).is_server:
                return address.public
        raise InputError("--mlflow-url must be an address such as https://mlflow.example.org.")
    if uri and not Address.parse(uri).is_server:
        return None
    site = Address.parse(uri).public if uri else local_site(last_port(workspace))
    private = folder.resolve().is_relative_to(workspace.root)
    return site if private or not _is_loopback(urlsplit(site).hostname or "") else None


def local_site(port: int) -> str:
    """Return the address that `ui` serves on."""
    return f"http://{HOST}:{port}"


def last_port(workspace: Workspace) -> int:
    """Return the port that `ui` last served a workspace on, or else its default."""
    with suppress(OSError, ValueError):
        return int((workspace.root / PORT_FILE).read_text())
    return DEFAULT_PORT


def record_port(workspace: Workspace, port: int) -> None:
    """Store the port that `ui` serves a workspace on, for later links."""
    with atomic_write(workspace.root / PORT_FILE) as scratch:
        scratch.write_text(f"{port}\n")


def _query(**options: str) -> str:
    # Without its workflow type, MLflow takes an experiment for the traces of a language model.
    return urlencode({"workflowType": "machine_learning", **options})


def _is_loopback(host: str) -> bool:
    with suppress(OSError):
        # Browsers also take short forms, such as 127.1.
        host = socket.inet_ntoa(socket.inet_aton(host))
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
