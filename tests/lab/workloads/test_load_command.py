"""`sweepfarm load` with real Locust and real servers.

A busy machine rightly makes a run invalid, so no test here counts on a valid one.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import psutil
import pytest

import sweepfarm as api
from sweep_lab.runtime.servers import local_server
from tests.faulty_proxy import at_random, faulty_proxy
from tests.nginx import GUARDS, SECRET, nginx
from tests.server.contest.client import Client, raw_request, settings_with
from tests.support import SWEEPFARM, free_port, has_ended, sweepfarm, wait_until


def stats(url):
    with Client(url) as client:
        return client.get("/stats").json


@contextmanager
def loading(url, *args):
    """The command, once its requests are arriving."""
    command = [*SWEEPFARM, "load", "--server", url, "--json", *map(str, args)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            wait_until(lambda: stats(url)["requests"] > 10)
            yield process
        finally:
            process.kill()


def test_an_open_rate_over_shards_and_processes_agrees_with_the_servers():
    slow = settings_with("150,250", APP__MAX_BOARDS=1000)
    with local_server(slow, shards=2) as server:
        summary = api.load(rate=200, duration=1.5, processes=2, server=server.urls).as_json()
        shards = [stats(url) for url in server.urls]

    def total(key):
        return sum(shard[key] for shard in shards)

    assert summary["requests"] + summary["unsent"] == 300
    assert summary["requests"] + summary["housekeeping_requests"] == total("requests")
    assert (summary["score"], summary["boards"]) == (total("score"), total("checked"))
    assert total("outstanding") == summary["errors"] == summary["refused"] == 0
    assert all(shard["requests"] for shard in shards)
    assert summary["settings"]["APP__MAX_BOARDS"] == "1000"
    assert [row["t_s"] for row in summary["timeline"]] == [1, 1.5]
    for row in summary["endpoints"]:
        assert (
            150 <= row["injected_ms"] <= 250 and row["overhead_ms"] >= row["server_overhead_ms"] > 0
        )
        assert row["mean_ms"] == pytest.approx(row["injected_ms"] + row["overhead_ms"], abs=0.01)


def test_thresholds_set_the_exit_code_and_the_cap_is_named():
    thresholds = ["--threshold", "hit.p50<19ms", "--threshold", "p99<100s"]
    Path(".env").write_text("APP__MAX_BOARDS=5")
    done = sweepfarm("load", "--users", 8, "--duration", 1, "--out", "out", *thresholds)
    summary = json.loads(Path("out/summary.json").read_text())
    assert [each["passed"] for each in summary["thresholds"][:3]] == [False, True, True]
    assert "time_refused<5% FAILED" in done.stdout
    assert done.returncode == (4 if summary["valid"] else 5)
    assert "hit.p50<19ms FAILED" in done.stdout and "raise APP__MAX_BOARDS" in done.stdout
    assert summary["refused"] > 0 == summary["errors"]
    assert Path("out/timeline.csv").read_text().startswith("t_s,users,")
    assert "<svg" in Path("out/report.html").read_text()


def test_a_run_that_sent_nothing_cannot_pass_and_needs_no_standard_output():
    closed = ["sh", "-c", 'exec "$@" >&-', "sh"]
    command = [*closed, *SWEEPFARM, "load", "--rate=0.1", "--duration=0.1", "--out=out"]
    assert subprocess.run(command, check=False).returncode == 5
    summary = json.loads(Path("out/summary.json").read_text())
    assert "no request was sent" in summary["invalid_reasons"]


def test_a_stalled_server_cannot_thin_its_load_and_ctrl_c_keeps_the_figures():
    with local_server(settings_with(1)) as server:
        [url], [pid] = server.urls, server.pids
        with loading(url, "--rate", 100, "--profile", "flood", "--duration", "1h") as process:
            os.kill(pid, signal.SIGSTOP)
            time.sleep(1.5)
            os.kill(pid, signal.SIGCONT)
            process.send_signal(signal.SIGINT)
            summary = json.loads(process.communicate()[0])
        assert stats(url)["outstanding"] == 0
    assert (process.returncode, summary["interrupted"], summary["passed"]) == (130, True, False)
    assert summary["offered_per_second"] == pytest.approx(100, abs=3)
    # A closed model would have seen one slow request; here the whole second's worth is slow.
    assert summary["p95_ms"] > 300
    assert summary["outage_s"] > 1 or not summary["valid"]
    if sys.platform == "linux" and summary["valid"]:
        [flags] = summary["endpoints"]
        assert flags["server_overhead_ms"] > 0.7 * flags["overhead_ms"]


def test_an_outage_is_named_and_the_load_resumes_until_locust_is_cut_short():
    began = []

    def fault_for(path):
        if path == "/check" and not began:
            began.append(time.monotonic())
        if path in ("/settings", "/stats"):  # the command reads these as it goes
            return None
        # The server still gets each request, so the replies of deals and checks are lost.
        return "bad gateway" if began and time.monotonic() < began[0] + 1.5 else None

    with local_server(settings_with(1)) as server, faulty_proxy(server.urls[0], fault_for) as proxy:
        [url] = server.urls
        command = [*SWEEPFARM, "load", "--server", proxy.url, "--duration=1h", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                wait_until(lambda: began and time.monotonic() > began[0] + 1.5)
                checked = stats(url)["checked"]
                wait_until(lambda: stats(url)["checked"] > checked + 10)
                psutil.Process(process.pid).children(recursive=True)[-1].terminate()
                summary = json.loads(process.communicate()[0])
            finally:
                process.kill()
        assert stats(url)["outstanding"] == 0
    assert process.returncode == 5 and "cut short" in summary["invalid_reasons"][0]
    assert summary["errors"] == sum(summary["failures"].values()) == proxy.faults["bad gateway"]
    if not any("stood still" in reason for reason in summary["invalid_reasons"]):
        assert [each["server"] for each in summary["outages"]] == [proxy.url]
        assert {"expression": "outage<0.5s", "value": summary["outage_s"], "passed": False} in (
            summary["thresholds"]
        )


def test_workers_get_through_nginx_and_the_secret_shows_nowhere():
    secret = SECRET.split()[1]
    with (
        local_server(settings_with(5, APP__MAX_BOARDS=50)) as server,
        nginx(server.urls[0], tls=True, prefix="/game", location=GUARDS) as proxy,
    ):
        command = [*SWEEPFARM, "load", "--server", proxy.url, "--out=out", "--duration=1h"]
        command += ["--header", f"Authorization: {SECRET}", "--profile=discovery", "--processes=2"]
        env = os.environ | {"SSL_CERT_FILE": os.path.relpath(proxy.ca_cert)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command, env=env, **pipes) as process:
            try:
                wait_until(lambda: stats(server.urls[0])["perfect"] > 5)
                children = psutil.Process(process.pid).children(recursive=True)
                seen = [str((each.cmdline(), each.environ())) for each in children]
                process.terminate()
                seen.append(process.communicate()[0])
            finally:
                process.kill()
    assert len(children) == 5  # with the supervisor's two
    assert secret not in "".join([*seen, *(each.read_text() for each in Path("out").iterdir())])
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["errors"] == 0 and summary["unavailable"]


def test_interim_replies_and_closed_idle_connections_fail_no_request():
    hints = at_random(1, ["early hints"], {"/board", "/hit", "/flag"})
    with (
        local_server(settings_with(1)) as server,
        faulty_proxy(server.urls[0], hints, idle_s=0.2) as proxy,
    ):
        result = api.load(rate=1.5, duration=2, server=proxy.url)
    assert (result.requests, result.errors) == (3, 0) and proxy.faults["early hints"] >= 3


def test_a_user_waits_as_long_as_a_429_asks():
    faults = iter(["429"])
    with (
        local_server(settings_with(1)) as server,
        faulty_proxy(
            server.urls[0], lambda p: next(faults, None) if p == "/hit" else None
        ) as proxy,
    ):
        result = api.load(users=1, duration=1.5, server=proxy.url)
    [place] = [place for place, (_, fault, _) in enumerate(proxy.log) if fault]
    assert proxy.log[place + 1][0] - proxy.log[place][0] >= 0.99
    assert result.failures == {"/hit: status 429": 1} and not result.passed


def test_a_proxy_that_runs_out_of_connections_is_named_and_no_board_stays_open():
    with (
        local_server(settings_with(100, APP__MAX_BOARDS=1000)) as server,
        nginx(server.urls[0]) as proxy,
    ):
        result = api.load(users=500, duration=0.5, server=proxy.url)
        assert stats(server.urls[0])["outstanding"] == 0
    assert result.errors and "worker_connections" in result.describe()


def test_more_users_than_open_files_is_bad_input():
    limited = ["sh", "-c", 'ulimit -n 256; exec "$@"', "sh", *SWEEPFARM, "load", "--users=400"]
    done = subprocess.run(limited, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "ulimit -n" in done.stderr


def test_a_server_that_dies_fails_the_run_whatever_the_thresholds():
    lenient = "--threshold", "errors<1000000"
    with (
        local_server(settings_with(1)) as server,
        loading(server.urls[0], "--duration", 2, *lenient) as process,
    ):
        server.processes[0].kill()
        summary = json.loads(process.communicate()[0])
    assert (process.returncode, summary["passed"], summary["lost_servers"]) == (
        3,
        False,
        server.urls,
    )
    assert any(cause.endswith("Connection refused") for cause in summary["failures"])


def test_killing_the_command_leaves_its_figures_so_far_and_no_locust_or_board():
    with local_server(settings_with(5)) as server:
        with loading(server.urls[0], "--duration", "1h", "--out", "out") as process:
            wait_until(Path("out/timeline.csv").exists)
            children = psutil.Process(process.pid).children(recursive=True)
        assert children
        wait_until(lambda: all(map(has_ended, children)))
        assert stats(server.urls[0])["outstanding"] == 0
    summary = json.loads(Path("out/summary.json").read_text())
    assert (summary["requests"] > 0, summary["interrupted"], summary["passed"]) == (
        True,
        True,
        False,
    )
    assert "Load test: interrupted" in Path(sweepfarm("report", "out").stdout.strip()).read_text()


def test_a_server_with_only_the_original_s_endpoints_under_a_path(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path(".locust.conf").write_text("locustfile = for-other-tests.py\nworker = true\n")

    class Original(BaseHTTPRequestHandler):
        """Passes the game on, without our additions, and ends each reply by closing."""

        def do_GET(self):
            target = self.path.removeprefix("/game")
            sent = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
            with Client(server.urls[0]) as client:
                is_ours = target in ("/settings", "/stats")
                reply = client.exchange(
                    raw_request(self.command, "/x" if is_ours else target, sent)
                )
            body = json.dumps({key: each for key, each in reply.json.items() if key != "board"})
            self.send_response(reply.status)
            self.end_headers()
            self.wfile.write(body.encode())

        do_POST = do_GET

    with (
        local_server(settings_with(1)) as server,
        ThreadingHTTPServer(("127.0.0.1", 0), Original) as proxy,
    ):
        Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{proxy.server_port}/game"
        summary = api.load(users=2, duration=0.7, server=url).as_json()
        proxy.shutdown()
    assert summary["errors"] == 0 and summary["boards"] and summary["p99_ms"] >= 1
    untold = ("settings", "score", "overhead_p99_ms", "server_cpu")
    assert [summary[key] for key in untold] == [None] * 4
    assert summary["timeline"][-1]["score"] is None


def test_a_search_in_which_no_rate_holds_says_so():
    search = ["--find-capacity", "--rate", 5, "--duration", 0.2, "--threshold", "p99<1ms"]
    done = sweepfarm("load", *search)
    assert done.returncode in (4, 5) and "no rate held" in done.stdout


def test_an_unreachable_server_is_a_one_line_error_and_leaves_no_results():
    done = sweepfarm("load", "--server", f"127.0.0.1:{free_port()}")
    assert done.returncode == 3 and len(done.stderr.splitlines()) == 1
    assert not list(Path().glob("results/*"))
