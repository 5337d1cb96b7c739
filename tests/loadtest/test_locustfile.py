"""Locust by itself with our locustfile. Importing it here would patch the tests with gevent."""

import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import psutil
import pytest

from sweep_lab.runtime.servers import local_server
from tests.nginx import GUARDS, SECRET, nginx
from tests.server.contest.client import Client, settings_with
from tests.support import free_port, wait_until

LOCUST = [
    sys.executable,
    "-m",
    "locust",
    "-f",
    Path(__file__).parents[2] / "loadtest/locustfile.py",
]


@pytest.fixture
def url():
    with local_server(settings_with(5)) as server:
        yield server.urls[0]


@contextmanager
def locust(*args):
    with subprocess.Popen([*LOCUST, *map(str, args)], stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def get(url, target):
    with Client(url) as client:
        return client.get(target)


def test_a_headless_ramp_fails_on_no_503_or_refusal_and_checks_its_boards_in(url):
    options = ["--player", "discovery", "--shape", "ramp", "-u", 8, "-t", 2]
    Path("headers").write_text(f"Authorization: {SECRET}")
    with nginx(url, tls=True, prefix="/game", location=GUARDS) as proxy:
        options += ["--header", "@headers", "--ca-cert", proxy.ca_cert]
        with locust("--headless", "-H", proxy.url, *options) as process:
            assert process.wait() == 0
    stats = get(url, "/stats").json
    assert stats["outstanding"] == 0 and stats["checked"] >= 1


@pytest.mark.parametrize(("latency_ms", "failed"), [(100, False), (900, True)])
def test_the_reply_timeout_is_for_each_request_and_not_for_their_sum(latency_ms, failed):
    with local_server(settings_with(latency_ms)) as server:
        options = ["--reply-timeout", 0.7, "-u", 1, "-t", 2]
        with locust("--headless", "-H", server.urls[0], *options) as process:
            assert process.wait() == failed


def test_unsent_requests_are_failures_in_locust_s_statistics():
    with local_server(settings_with(500)) as server:
        options = ["--headless", "-H", server.urls[0], "--rate=1000", "--player=flood", "-t2"]
        command = ["sh", "-c", 'ulimit -n 160; exec "$@"', "sh", *LOCUST, *options, "--json"]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    rows = {row["name"]: row for row in json.loads(done.stdout)}
    assert done.returncode == 5 and b"limit on open files" in done.stderr
    assert rows["(unsent)"]["num_failures"] == rows["(unsent)"]["num_requests"] > 100


def test_the_web_ui_drives_workers_whose_counts_reach_prometheus(url):
    web, master, metrics = free_port(), free_port(), free_port()
    web_url = f"http://127.0.0.1:{web}"

    def workers():
        with suppress(ConnectionError):
            return len(get(web_url, "/stats/requests").json["workers"])

    def exported():
        with Client(f"http://127.0.0.1:{metrics}") as client:
            return client.metrics(prefix="sweepfarm_load_")

    def post(target, **form):
        body = urlencode(form)
        head = f"POST {target} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        head += "Content-Type: application/x-www-form-urlencoded\r\n"
        with Client(web_url) as client:
            sent = f"{head}Content-Length: {len(body)}\r\n\r\n{body}"
            return client.exchange(sent.encode()).json

    with ExitStack() as stack:
        ports = ["--web-port", web, "--master-bind-port", master, "--metrics-port", metrics]
        leader = stack.enter_context(locust("--master", *ports))
        for _ in range(2):
            stack.enter_context(locust("--worker", "--master-port", master))
        wait_until(lambda: workers() == 2)
        listening = [c for c in psutil.Process(leader.pid).net_connections() if not c.raddr]
        assert {each.laddr.ip.removeprefix("::ffff:") for each in listening} == {"127.0.0.1"}

        form = {"user_count": 7, "spawn_rate": 7, "host": url, "player": "realistic", "rate": "0"}
        for name, typed in {"rate": "1,000", "player": "calm", "host": "a b"}.items():
            reply = post("/swarm", **form | {name: typed})
            assert not reply["success"] and typed in reply["message"]
        assert post("/swarm", **form)["success"]
        wait_until(lambda: exported()["users",] == 7)
        wait_until(lambda: exported()["requests_total", "board", "refused"])
        assert ("test_info", "closed", "realistic", "", "steady", "7") in exported()
        post("/swarm", **form | {"player": "discovery"})
        wait_until(lambda: exported()["requests_total", "is_space_blank", "ok"])
        post("/swarm", **form | {"player": "flood", "rate": "40"})
        wait_until(lambda: exported()["target_rate",] == 40)
        assert ("test_info", "open", "flood", "40", "steady", "") in exported()
        assert post("/stop")["success"]

        final, stats = exported(), get(url, "/stats").json
        rows = get(web_url, "/stats/requests").json["stats"]
    assert (stats["outstanding"], stats["score"]) == (0, final["score",])
    assert stats["checked"] == final["boards_checked_total",]
    with Client(url) as client:
        hits = client.metrics()["requests_total", "hit", "200"]
    assert hits == final["requests_total", "hit", "ok"] == final["latency_seconds_count", "hit"]
    failures = {row["name"]: row["num_failures"] for row in rows}
    assert failures["/board (refused)"] == failures["Aggregated"] == 0
