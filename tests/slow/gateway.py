"""A real MLflow server, behind a gateway that asks for a password and can be made to fail."""

import os
import subprocess
import sys
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

from tests.slow.nodes import free_port, kill_node, wait_until

USER, PASSWORD, TOKEN = "ada", "s3cr3t@/word", "t0k3n"


@contextmanager
def mlflow_server(folder, *more):
    port = free_port()
    options = ["--backend-store-uri", "sqlite:///mlflow.db", "--port", str(port), "--workers", "1"]
    with (log := folder / "log").open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", "mlflow", "server", *options, *more],
            env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            cwd=folder,
            stdout=output,
            stderr=output,
        )
    try:
        wait_until(lambda: "startup complete" in log.read_text() or server.poll() is not None)
        yield port
    finally:
        kill_node(server)


class Gateway(ThreadingHTTPServer):
    """`fate` gives each request's: "pass", "drop", "hang", or "lose" for its reply alone."""

    def __init__(self, behind):
        super().__init__(("127.0.0.1", 0), Relay)
        self.behind, self.fate, self.closed = behind, lambda path: "pass", threading.Event()
        self.place = f"127.0.0.1:{self.server_port}"
        self.uri = f"http://{USER}:{quote(PASSWORD, safe='')}@{self.place}"
        threading.Thread(target=self.serve_forever, args=[0.05]).start()

    def server_close(self):
        self.closed.set()
        self.shutdown()
        super().server_close()


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = f"Basic {b64encode(f'{USER}:{PASSWORD}'.encode()).decode()}"
        if self.headers["Authorization"] not in (login, f"Bearer {TOKEN}"):
            self.send_error(401)
        elif (fate := self.server.fate(self.path)) == "hang":
            self.server.closed.wait()
        elif fate != "drop":
            connection = HTTPConnection("127.0.0.1", self.server.behind)
            connection.request(self.command, self.path, body, dict(self.headers))
            content = (reply := connection.getresponse()).read()
            connection.close()
            if fate == "pass":
                with suppress(ConnectionError):
                    self.send_response(reply.status)
                    self.end_headers()
                    self.wfile.write(content)

    do_GET = do_POST = do_PUT = relay

    def log_message(self, *message):
        pass
