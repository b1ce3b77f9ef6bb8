"""A proxy before `ui`'s MLflow server, which changes the defaults of MLflow's UI.

MLflow would open every experiment on its page for the traces of language models, its chat
assistant over a third of the window, and a table without scores. These settings are kept in the
browser alone, so no tag or option of MLflow's can change them. An `mlflow.app` plugin could, but
it would have to rebuild MLflow's server from functions that are not public.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from threading import Thread

from writerid_bench.tracking.links import HOST
from writerid_bench.tracking.views import default_table

CHUNK = 2**16
WITHHELD_FOR_PAGE = ("accept-encoding", "if-none-match", "if-modified-since")
"""Without these headers, MLflow sends its page whole and uncompressed, ready for the script."""


class Proxy(ThreadingHTTPServer):
    """Listens on a loopback port, and passes each request on to the loopback port `behind`."""

    request_queue_size = 64

    def __init__(self, port: int, behind: int) -> None:
        super().__init__((HOST, port), _Relay)
        self.behind, self.script = behind, b""

    @contextmanager
    def serving(self, experiments: Iterable[str]) -> Iterator[None]:
        """Serve until the block ends. The experiments with these ids get a default table."""
        table = 'MLflowLocalStorage-1.1-ExperimentPage-["{}"]-ReactComponentState'
        defaults = {table.format(each): default_table() for each in experiments} | {
            "mlflow.workflowType_v1": "machine_learning",
            "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": True,
        }
        # A choice that the user has made stays.
        self.script = (
            f"<script>for (const [key, value] of Object.entries({json.dumps(defaults)})) "
            "localStorage[key] ??= JSON.stringify(value)</script>"
        ).encode()
        Thread(target=self.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()

    def server_bind(self) -> None:
        """Bind without asking the resolver for this machine's name, as the base class would."""
        TCPServer.server_bind(self)


class _Relay(BaseHTTPRequestHandler):
    server: Proxy

    def _relay(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not length.isdecimal():
            self.send_error(HTTPStatus.LENGTH_REQUIRED)
            return
        is_page = self.path.partition("?")[0] == "/"
        connection = HTTPConnection(HOST, self.server.behind)
        # Either side may go away, and the other then sees its connection close.
        with closing(connection), suppress(OSError, HTTPException):
            # MLflow checks the Host and the Origin, so neither is changed, nor added if missing.
            connection.putrequest(
                self.command, self.path, skip_host=True, skip_accept_encoding=True
            )
            for name, value in self.headers.items():
                if not (is_page and name.lower() in WITHHELD_FOR_PAGE):
                    connection.putheader(name, value)
            connection.endheaders(self.rfile.read(int(length)))
            reply = connection.getresponse()
            self.send_response_only(reply.status)
            # The body ends when the connection does.
            unwanted = ("connection", "transfer-encoding", "content-length" * is_page)
            for name, value in reply.getheaders():
                if name.lower() not in unwanted:
                    self.send_header(name, value)
            self.end_headers()
            if is_page:
                self.wfile.write(
                    reply.read().replace(b"</head>", self.server.script + b"</head>", 1)
                )
            while chunk := reply.read1(CHUNK):
                self.wfile.write(chunk)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _relay

    def log_message(self, *_: object) -> None:
        pass
