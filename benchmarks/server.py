"""The contest server: its rate under wrk, with and without its features; punctuality; memory."""

import json
import multiprocessing
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from math import ceil
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit
from urllib.request import urlopen
from uuid import uuid4

import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.figures import show
from benchmarks.stock_route import serve_stock_route
from sweep_core.latency import parse_latency
from sweep_core.schedule import scheduled
from sweep_core.settings import Change, Settings, latency_variable, parse_settings
from sweep_core.wire import Endpoint
from sweep_lab.runtime.servers import local_server
from sweep_server.hosting import listen, url_of

WRK_SECONDS = 4
WRK_CONNECTIONS = 256
ROUNDS = 3
LONG_TAIL = "p50=0.6,p99=6"  # a mean of 1 ms
SPACE = '{"x": 3, "y": 4}'

_UNIQUE = """
count = 0
function request()
  count = count + 1
  wrk.headers['X-Request-Id'] = count
  return wrk.format(nil, wrk.path .. '&_=' .. count)
end
"""
_BROWSER = """
wrk.headers['Cookie'] = string.rep('crumb=0123456789abc; ', 50)
for name in string.gmatch([[Accept Accept-Encoding Accept-Language Cache-Control Origin Pragma
    Referer Sec-Ch-Ua Sec-Ch-Ua-Mobile Sec-Ch-Ua-Platform Sec-Fetch-Dest Sec-Fetch-Mode
    Sec-Fetch-Site User-Agent]], '%S+') do
  wrk.headers[name] = 'a value of an ordinary length'
end
"""
_CHUNKED = r"""
function request()
  return 'POST ' .. wrk.path .. ' HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n'
    .. string.format('Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n', #wrk.body, wrk.body)
end
"""
SPELLINGS = {
    "other key order, spaces, and an id in capitals": """
        wrk.body = '{ "y" : 4 , "x" : 3 }'; wrk.path = '/flag?board_id=' .. board:upper()
    """,
    "a browser's 17 headers, with 1 kB of cookies": _BROWSER,
    "a URL and a header that never repeat": _UNIQUE,
    "those two together": _BROWSER + _UNIQUE,
    "a chunked body": _CHUNKED,
}
CLOSING = "wrk.headers['Connection'] = 'close'"


def with_latency(milliseconds: float, max_boards: int = 5) -> Settings:
    latencies = {latency_variable(endpoint): milliseconds for endpoint in Endpoint}
    return parse_settings({**latencies, "APP__MAX_BOARDS": max_boards})


def with_every_feature(rate: float) -> Settings:
    """A long tail on a ramp, errors, and a pool with half again the handlers that `rate` needs."""
    variables = {
        "LATENCY__FLAG": LONG_TAIL,
        "ERRORS__FLAG": "1%",
        "APP__HANDLERS": ceil(1.5 * rate * parse_latency(LONG_TAIL).mean),
        "APP__QUEUE": 1000,
    }
    ramp = Change(0, {"LATENCY__SCALE": "1.1"}, over_s=2 * WRK_SECONDS)
    return scheduled(parse_settings(variables), (ramp,))


def connect(url: str) -> socket.socket:
    address = urlsplit(url)
    return socket.create_connection((address.hostname, address.port))


def send(connection: socket.socket, target: str, body: str = "") -> None:
    headers = f"Host: a\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    connection.sendall(f"POST {target} HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())


def receive(connection: socket.socket) -> bytes:
    head, _, body = connection.recv(4096).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200"), head
    return body or connection.recv(4096)  # uvicorn writes a body apart from its head


def deal(connection: socket.socket) -> str:
    send(connection, "/board")
    return str(json.loads(receive(connection))["id"])


def wrk_rate(url: str, board_id: str, spelling: str = "", error_share: float = 0) -> float:
    """`spelling` is Lua that changes the plainest request."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "flag.lua")
        script.write_text(
            f"wrk.method = 'POST'; wrk.body = '{SPACE}'; board = '{board_id}'\n"
            f"wrk.headers['Content-Type'] = 'application/json'\n{spelling}\n"
        )
        load = ["-t1", f"-c{WRK_CONNECTIONS}", f"-d{WRK_SECONDS}", "-s", str(script)]
        printed = subprocess.check_output(
            ["wrk", *load, f"{url}/flag?board_id={board_id}"], text=True
        )
    replies = int(re.findall(r"(\d+) requests in", printed)[0])
    errors = sum(map(int, re.findall(r"Non-2xx or 3xx responses: (\d+)", printed)))
    assert abs(errors / replies - error_share) <= error_share / 4, printed
    assert "Socket errors" not in printed, printed
    return float(re.findall(r"Requests/sec:\s*([\d.]+)", printed)[0])


@contextmanager
def stock_server() -> Iterator[str]:
    with listen("127.0.0.1", 0) as listener:
        process = multiprocessing.Process(target=serve_stock_route, args=(listener, 0.001))
        process.start()
        try:
            urlopen(f"{url_of(listener)}/openapi.json").close()
            yield url_of(listener)
        finally:
            process.kill()


def served(settings: Settings, spelling: str = "") -> tuple[float, float]:
    """A new server's rate under wrk, and the share of the requests that waited for a handler."""
    with local_server(settings) as server, connect(url := server.urls[0]) as connection:
        rate = wrk_rate(url, deal(connection), spelling, settings.error_share[Endpoint.FLAG])
        with urlopen(f"{url}/metrics") as page:
            families = text_string_to_metric_families(page.read().decode())
    (queueing,) = (each for each in families if each.name == "sweepfarm_server_queue_seconds")
    counts = {sample.labels.get("le"): sample.value for sample in queueing.samples}
    return rate, 1 - counts["0.0"] / counts["+Inf"]


def throughput() -> None:
    if not shutil.which("wrk"):
        print("wrk is not installed, so the request rate is not measured")
        return
    with stock_server() as url:
        stock = wrk_rate(url, str(uuid4()))
    rounds = []
    for _ in range(ROUNDS):  # in turns, so that a change in the machine's speed affects both
        rate, _ = served(with_latency(1))
        rounds.append((rate, *served(with_every_feature(rate))))
    ours, featured, queued = map(median, zip(*rounds, strict=True))
    routes_only = replace(with_latency(1), shortcut=False)
    show("stock FastAPI route, 1 ms latency", stock, "requests/s")
    show("contest server, APP__SHORTCUT=off", served(routes_only)[0], "requests/s")
    show("contest server", ours, "requests/s", at_least=55_000)
    show("contest server over stock", ours / stock, "x", at_least=12)
    for name, lua in SPELLINGS.items():
        show(f"  {name}", served(with_latency(1), lua)[0], "requests/s", at_least=40_000)
    closing, routed = (served(each, CLOSING)[0] for each in (with_latency(1), routes_only))
    show("a connection for each request", closing, "requests/s")
    show("  over that with APP__SHORTCUT=off", closing / routed, "x", at_least=3)
    show("with a long tail, errors, handlers and a ramp", featured, "requests/s")
    show("of those, requests that queued", 100 * queued, "%", at_least=1)
    show("share of the rate that it keeps", 100 * featured / ours, "%", at_least=80)


def punctuality(latency_ms: float = 20, rounds: int = 50) -> None:
    with local_server(with_latency(latency_ms)) as server, ExitStack() as stack:
        connections = [stack.enter_context(connect(server.urls[0])) for _ in range(81)]
        target = f"/flag?board_id={deal(connections[0])}"

        def late_ms(burst: list[socket.socket]) -> float:
            started = time.perf_counter()
            for connection in burst:
                send(connection, target, SPACE)
            for connection in burst:
                receive(connection)
            return (time.perf_counter() - started) * 1000 - latency_ms

        alone = [late_ms(connections[:1]) for _ in range(rounds)]
        bursts = [late_ms(connections) for _ in range(rounds)]
    show("round trip beyond the injected wait, least", min(alone), "ms", at_least=0)
    show("round trip beyond the injected wait, median", median(alone), "ms")
    show("the same for the last of 81 requests sent at once", median(bursts), "ms")


def memory(boards: int = 100_000) -> None:
    with local_server(with_latency(0, boards)) as server, connect(server.urls[0]) as connection:
        process = psutil.Process(server.pids[0])

        def growth_after_playing(count: int) -> int:
            before = process.memory_info().rss
            for _ in range(count):
                send(connection, f"/check?board_id={deal(connection)}")
                receive(connection)
            return process.memory_info().rss - before

        growth_after_playing(5000)  # enough to fill the shortcut's caches
        growth = growth_after_playing(boards // 2)
        show(f"growth over {boards // 2:,} boards dealt and checked", growth / 1e6, "MB", at_most=1)
        before = process.memory_info().rss
        for _ in range(boards):
            deal(connection)
        each = (process.memory_info().rss - before) / boards
        show(f"an outstanding 9x9 board, of {boards:,}", each, "bytes", at_most=2000)


if __name__ == "__main__":
    throughput()
    punctuality()
    memory()
