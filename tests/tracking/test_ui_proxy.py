"""The proxy before MLflow's UI, with a server of the test's own behind it."""

import json
import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer

import pytest

from writerid_bench.tracking.links import HOST
from writerid_bench.tracking.ui_proxy import Proxy


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(json.dumps([self.headers.items(), body, "</head>"]).encode())


@pytest.fixture(scope="module")
def behind():
    with TCPServer((HOST, 0), Echo) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.fixture(scope="module")
def proxy(behind):
    with Proxy(0, behind) as proxy, proxy.serving(["1"]):
        yield proxy


def post(proxy, path, headers, body=None):
    with closing(HTTPConnection(*proxy.server_address, timeout=20)) as connection:
        connection.putrequest("POST", path, skip_host=True, skip_accept_encoding=True)
        for header in headers:
            connection.putheader(*header)
        connection.endheaders(body)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


@pytest.mark.parametrize(
    "headers", [[], [["Host", "a.invalid"], ["Origin", "null"], ["Origin", "http://b.invalid"]]]
)
def test_mlflow_gets_the_headers_that_it_checks_as_they_were_sent(proxy, headers):
    sent = [*headers, ["Content-Length", "2"]]
    assert json.loads(post(proxy, "/api", sent, b"hi")[1]) == [sent, "hi", "</head>"]


def test_the_page_gets_the_script(proxy):
    assert "</script></head>" in post(proxy, "/?a", [])[1]


@pytest.mark.parametrize("header", [("Transfer-Encoding", "chunked"), ("Content-Length", "-1")])
def test_a_body_of_unknown_length_is_refused_rather_than_awaited(proxy, header):
    assert post(proxy, "/api", [header])[0] == 411


def test_it_listens_on_loopback_and_leaves_no_thread(behind):
    before = set(threading.enumerate())
    with Proxy(0, behind) as proxy, proxy.serving([]):
        assert proxy.server_address[0] == "127.0.0.1"
        (thread,) = set(threading.enumerate()) - before
    thread.join(20)
    assert not thread.is_alive()
