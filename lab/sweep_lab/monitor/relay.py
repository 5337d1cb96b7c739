"""One scrape target that stands for every announced process.

Prometheus takes five seconds or more to notice a new target, which is most of a short run or of
an experiment's trial. The relay lists the targets at each scrape, so they count from the start.
"""

import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

from sweep_lab.runtime.targets import Target, announced

# Under the scrape interval, so that a stuck target costs only its own samples.
TARGET_TIMEOUT_S = 0.7
MOST_FETCHES_AT_ONCE = 64

_SAMPLE = re.compile(rb"^([a-zA-Z_:][\w:]*)(?:\{(.*)\})? (\S+)$", re.MULTILINE)


class Relay(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _RelayHandler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.was_scraped = Event()
        self.fetchers = ThreadPoolExecutor(MOST_FETCHES_AT_ONCE)


@contextmanager
def relaying() -> Iterator[Relay]:
    with Relay() as relay, relay.fetchers:
        Thread(target=relay.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()


class _RelayHandler(BaseHTTPRequestHandler):
    server: Relay

    def do_GET(self) -> None:
        body = b"".join(self.server.fetchers.map(_samples_of, announced()))
        with suppress(ConnectionError):  # Prometheus gave up on this scrape
            self.send_response_only(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        self.server.was_scraped.set()


def _samples_of(target: Target) -> bytes:
    """Fetch a target's samples, labelled and with an `up`, as if Prometheus had scraped it."""
    job, instance = (json.dumps(text, ensure_ascii=False) for text in target)
    origin = f"job={job},instance={instance}".encode()
    page = http_get(target.address, "/metrics", TARGET_TIMEOUT_S)
    samples = [*_SAMPLE.findall(page or b""), (b"up", b"", b"0" if page is None else b"1")]
    return b"".join(
        b"%b{%b,%b} %b\n" % (name, origin, labels, value) for name, labels, value in samples
    )


def http_get(address: str, path: str, timeout_s: float) -> bytes | None:
    """The body of a 200 reply, or None for any other reply or failure."""
    reply = http_reply(address, path, timeout_s)
    return reply[1] if reply and reply[0] == 200 else None


def http_reply(address: str, path: str, timeout_s: float) -> tuple[int, bytes] | None:
    """The status and body of the reply to a GET, or None if there is no reply."""
    try:
        with closing(HTTPConnection(address, timeout=timeout_s)) as connection:
            connection.request("GET", path)
            reply = connection.getresponse()
            return reply.status, reply.read()
    except (OSError, HTTPException, UnicodeError):
        return None
