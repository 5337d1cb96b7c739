"""A client that shows every byte, and servers to point it at."""

import json
import socket
from http.client import HTTPResponse
from typing import NamedTuple
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from sweep_core.settings import latency_variable, parse_settings
from sweep_core.wire import Endpoint
from sweep_server.contest.reader import MAX_REQUEST_BYTES, NoRequest, read_request

# Too long for the shortcut, so FastAPI answers the request.
THE_LONG_WAY = f"x-padding: {'a' * MAX_REQUEST_BYTES}\r\n"
TOKEN = "the-admin-s-secret"


def settings_with(latency=0, **variables):
    return parse_settings({latency_variable(each): latency for each in Endpoint} | variables)


def request(endpoint, board_id=None, space=None, headers=""):
    endpoint = Endpoint(endpoint)
    target = endpoint.path + (f"?board_id={board_id}" if board_id else "")
    body = json.dumps({"x": space[0], "y": space[1]}) if space else ""
    return raw_request(endpoint.method, target, body, headers)


def raw_request(method, target, body="", headers=""):
    if body:
        headers += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
    return f"{method} {target} HTTP/1.1\r\nHost: test\r\n{headers}\r\n{body}".encode("latin-1")


def read_by_the_shortcut(data):
    """The game request that is exactly `data`, or None if the shortcut would not take it so."""
    found = read_request(data)
    return None if isinstance(found, NoRequest) or found[2] else found[0]


class Reply(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Client(socket.socket):
    def __init__(self, url):
        super().__init__()
        self.settimeout(60)
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connect((urlsplit(url).hostname, urlsplit(url).port))

    def reply(self):
        with HTTPResponse(self) as response:
            response.fp.close()
            response.fp = self.makefile("rb", buffering=1)  # never reads into the next reply
            response.begin()
            return Reply(response.status, dict(response.headers), response.read())

    def exchange(self, data):
        self.sendall(data)
        return self.reply()

    def call(self, *args, **options):
        return self.exchange(request(*args, **options))

    def get(self, target):
        return self.exchange(raw_request("GET", target))

    def patch(self, body, token=TOKEN):
        text = body if isinstance(body, str) else json.dumps(body)
        header = f"Authorization: Bearer {token}\r\n" if token else ""
        return self.exchange(raw_request("PATCH", "/settings", text, header))

    def deal(self):
        return self.call("board").json["id"]

    def metrics(self, prefix="sweepfarm_server_"):
        """Values by name without the prefix, followed by their labels' values."""
        return {
            (sample.name.removeprefix(prefix), *sample.labels.values()): sample.value
            for family in text_string_to_metric_families(self.get("/metrics").body.decode())
            for sample in family.samples
        }
