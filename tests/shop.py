"""A service that knows no game, and a load test of it that spares the command's own process."""

import time
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple

from sweep_lab.inputs.options import Placement
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.workloads.load import LoadWorkload
from sweep_lab.workloads.workload import Context

# Replies by path, other than the usual 200. The connection is closed after any that is not whole.
_ODD_REPLIES = {
    "/missing": b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n",
    "/moved": b"HTTP/1.1 302 Found\r\nlocation: /item\r\ncontent-length: 0\r\n\r\n",
    "/large": b"HTTP/1.1 200 OK\r\ncontent-length: 3000000\r\n\r\n" + b"x" * 3_000_000,
    "/chunked": b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
    "/closing": b"HTTP/1.0 200 OK\r\n\r\nhi",
    "/closing-early": b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhi",
    "/closing-garbled": b"hello",
}


class Visit(NamedTuple):
    at: float
    method: str
    path: str
    headers: dict
    body: bytes


class Shop(ThreadingHTTPServer):
    """`delay_s` is given the seconds since the first request, and the path."""

    request_queue_size = 1024

    def __init__(self, delay_s):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.visits, self.delay_s = f"http://127.0.0.1:{self.server_port}", [], delay_s

    @property
    def paths(self):
        return Counter(visit.path for visit in self.visits)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers, visits = {n.lower(): v for n, v in self.headers.items()}, self.server.visits
        visits.append(Visit(time.monotonic(), self.command, self.path, headers, body))
        time.sleep(self.server.delay_s(time.monotonic() - visits[0].at, self.path))
        usual = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n" + b"hi" * (self.command != "HEAD")
        self.wfile.write(_ODD_REPLIES.get(self.path, usual))
        self.close_connection = self.path.startswith("/closing")

    do_HEAD = do_POST = do_PUT = do_GET


@contextmanager
def shop(delay_s=lambda since_s, path: 0):
    with Shop(delay_s) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def loaded(watch=lambda so_far: None, **options):
    """The result of a load test that is not saved. A busy machine may rightly make it invalid."""
    workload = LoadWorkload.parse(options)
    with LoadWorkload.session([workload], Placement()) as run:
        return run(workload, Context(workload.settings({}), StopRequests(), watch))


def counts(result):
    """Its requests by name, with the outcome after any that is not ok."""
    rows = result.endpoints
    return {f"{r['endpoint']} {r['outcome']}".removesuffix(" ok"): r["count"] for r in rows}


def failed(result):
    return [each["expression"] for each in result.thresholds if not each["passed"]]
