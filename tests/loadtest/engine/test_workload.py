"""The engine with a workload of the test's own, against a server that knows no game."""

import re
import socket
import subprocess
import sys
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import msgspec
import pytest

from sweep_loadtest import engine
from sweep_loadtest.engine.config import LoadTest, ServerUnderTest, Timeouts
from sweep_loadtest.engine.link import decode_message
from sweep_loadtest.engine.metrics import LoadMetrics
from sweep_loadtest.engine.shapes import SHAPES, arrivals, poisson_marks
from sweep_loadtest.engine.stats import GeneratorReport, LoadStats
from sweep_loadtest.engine.workload import CounterExport, GeneratorWorkload
from tests.support import free_port

# Locust runs it in a child, because importing Locust patches the interpreter.
SCRIPT = """
import sys, time
from itertools import cycle

from locust import events
from locust.runners import WorkerRunner

from sweep_core.stats.requests import Outcome
from sweep_loadtest.child import run_requests
from sweep_loadtest.engine.workload import RequestSource, RequestWorkload


def get(name):
    return f"GET /{name} HTTP/1.1\\r\\nhost: shop\\r\\n\\r\\n".encode(), name


class Visit(RequestSource):
    def __init__(self, item, increment):
        self.requests, self.increment = cycle([get(item), get("missing")]), increment

    def set_up(self):
        return [get("login")]

    def next_request(self):
        return next(self.requests)

    def classify(self, request, status, body):
        self.increment("bytes", len(body))
        return Outcome.OK if status == 200 else Outcome.FAILED

    def clean_up(self):
        return [get("logout")]


class Shop(RequestWorkload):
    def new_source(self, server, config, increment):
        return Visit(config.test.workload_options["item"], increment)


GAME = ["sweep_loadtest.workloads"]
GAME += [f"sweep_core.{each}" for each in ("game", "solver", "wire", "messages", "settings")]
assert sys.modules.keys().isdisjoint(GAME)

# The master's orders must not be lost on a worker that is slow to finish starting.
@events.init.add_listener
def _(runner, **_):
    time.sleep(1.5 * isinstance(runner, WorkerRunner))

run_requests(Shop(), sys.argv.pop(1))
"""


class ShopHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.paths.append(self.path)
        if self.path == "/never":
            self.rfile.read()  # until the client gives up
            return
        self.send_response_only(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"hi")


@pytest.fixture
def shop():
    with ThreadingHTTPServer(("127.0.0.1", 0), ShopHandler) as server:
        server.paths = []
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def run_locust(folder, shop, options, item, duration_s, **others):
    """The merged statistics of the reports that Locust sends to its parent."""
    servers = [ServerUnderTest(f"http://127.0.0.1:{shop.server_port}")]
    others = {"rate": 20, "timeouts": Timeouts(60, 60), "duration_s": duration_s} | others
    test = LoadTest(servers, {"item": item}, "steady", SHAPES["steady"], **others)
    ours, theirs = socket.socketpair()
    command = [sys.executable, "-c", SCRIPT, str(theirs.fileno()), "--headless", *options.split()]
    child = {"cwd": folder, "stdin": subprocess.DEVNULL, "pass_fds": [theirs.fileno()]}
    with ours, ours.makefile("rb") as lines, subprocess.Popen(command, **child):
        theirs.close()
        ours.sendall(msgspec.json.encode((test, ("127.0.0.1", 0))) + b"\n")
        _listening, *reports, _exiting = lines
    total = LoadStats()
    for report in map(decode_message, reports):
        total.merge(report.stats)
    return total


@pytest.mark.parametrize(
    ("options", "rate", "sources"),
    [
        ("", 20, 1),
        ("-u 3 -r 3", 0, 3),
        ("-u 2 -r 2 --processes 2 --master-bind-port {port} --master-port {port}", 20, 2),
    ],
)
def test_the_engine_runs_a_workload_that_is_no_game(shop, tmp_path, options, rate, sources):
    stats = run_locust(tmp_path, shop, options.format(port=free_port()), "tea", 0.5, rate=rate)

    served = Counter(shop.paths)
    assert (shop.paths[0], shop.paths[-1]) == ("/login", "/logout")
    assert served["/login"] == served["/logout"] == sources == stats.housekeeping / 2
    assert {(name, outcome): row.latency.count for name, outcome, row in stats.requests} == {
        ("tea", "ok"): served["/tea"],
        ("missing", "failed"): served["/missing"],
    }
    assert stats.requests.failures == {"missing: status 404": served["/missing"]}
    assert stats.counters == {"bytes": 2 * served.total()}
    assert not rate or stats.requests.count() == 10


def test_a_reply_that_never_comes_holds_up_the_end_only_for_the_patience(shop, tmp_path):
    stats = run_locust(
        tmp_path, shop, "", "never", 0.3, arrival_seed="1", timeouts=Timeouts(60, 60, 0.6)
    )
    due = len(list(arrivals(SHAPES["steady"], 20, 0.3, poisson_marks(1))))
    assert stats.requests.count() == due != 6
    assert stats.requests.failures["never: no reply within 1 s after the test"] == (due + 1) // 2
    assert stats.requests.row("never", "failed").latency.percentile_ms(100) < 10_000
    assert shop.paths[-1] == "/logout"


def test_metrics_cover_declared_and_new_names_and_the_workload_s_counters():
    class Shop(GeneratorWorkload):
        exports = (CounterExport("bytes", "bytes_read", "Bytes read."),)

        def names(self, options):
            return ["tea"]

    stats, metrics = LoadStats(counters={"bytes": 7}), LoadMetrics(Shop())
    stats.requests.record("cake", "ok", 0.01)
    metrics.add(GeneratorReport(0, 0, 1, 0, 0, 1, 0, False, stats))
    found = {
        (sample.name.removeprefix("sweepfarm_load_"), *sample.labels.values()): sample.value
        for family in metrics.collect()
        for sample in family.samples
    }
    assert (found["requests_total", "tea", "ok"], found["requests_total", "cake", "ok"]) == (0, 1)
    assert found["bytes_read_total",] == 7
    assert ("requests_total", "tea", "abandoned") not in found


def test_the_engine_has_none_of_the_game_s_words():
    for path in Path(engine.__file__).parent.glob("*.py"):
        assert not re.findall(r"(?i)board|deal|score|player|game|contest", path.read_text()), path
