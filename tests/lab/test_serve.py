"""`sweepfarm serve`, as real processes."""

import os
import re
import resource
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

from sweep_core.shards import shard_settings
from tests.server.contest.client import THE_LONG_WAY, TOKEN, Client, request, settings_with
from tests.support import SWEEPFARM, has_ended, sweepfarm, wait_until


@contextmanager
def serving(*args, preexec_fn=None, **variables):
    with subprocess.Popen(
        [*SWEEPFARM, "serve", "--port", "0", *args],
        env=os.environ | settings_with(**variables).variables() | {"APP__ADMIN_TOKEN": TOKEN},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=preexec_fn,
    ) as process:
        try:
            yield process, re.findall(r"http://\S+", process.stderr.readline())
        finally:
            process.kill()


def cap_of(url):
    with Client(url) as client:
        return int(client.get("/settings").json["variables"]["APP__MAX_BOARDS"])


@pytest.mark.parametrize("shards", ["1", "2"])
def test_sigterm_lets_it_answer_what_is_in_flight_or_queued(shards):
    with serving("--shards", shards) as (process, urls), ExitStack() as stack:
        watcher, short, long = (stack.enter_context(Client(urls[-1])) for _ in range(3))
        board = watcher.deal()
        watcher.patch({"LATENCY__FLAG": 500, "APP__HANDLERS": 1})
        short.sendall(request("flag", board, (0, 0)))
        long.sendall(request("flag", board, (1, 0), THE_LONG_WAY))

        def have_arrived():
            metrics = watcher.metrics()
            unanswered = metrics["requests_in_flight",] + metrics["requests_queued",]
            return unanswered + metrics["requests_total", "flag", "200"] == 2

        wait_until(have_arrived)
        process.terminate()
        assert short.reply().json["flagged"] and long.reply().json["flagged"]
        assert process.wait() == 0
        assert not re.search(f"Traceback|{TOKEN}", process.stderr.read())


def test_a_second_ctrl_c_ends_it_at_once_and_quietly():
    with serving(LATENCY__SCORE="600s") as (process, [url]), Client(url) as waiter:
        waiter.sendall(request("score", headers=THE_LONG_WAY))
        with Client(url) as watcher:
            wait_until(lambda: watcher.metrics()["requests_in_flight",])
            process.send_signal(signal.SIGINT)
            assert watcher.recv(1) == b""
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
        assert "Traceback" not in process.stderr.read()


def test_shards_divide_the_limits_keep_their_own_boards_and_die_with_their_parent():
    Path("more.toml").write_text("[[at]]\ntime = 0.001\nAPP__MAX_BOARDS = 9")
    with serving("--shards", "2", "--schedule", "more.toml") as (process, urls):
        assert all(url.startswith("http://127.0.0.1:") for url in urls)
        assert [cap_of(url) for url in urls] == [3, 2]
        with Client(urls[0]) as first, Client(urls[1]) as second:
            assert second.call("check", first.deal()).status == 400
        assert [cap_of(url) for url in urls] == [5, 4]
        children = psutil.Process(process.pid).children()
        assert len(children) == 2
        process.kill()
        wait_until(lambda: all(map(has_ended, children)))


def test_a_shard_that_ends_even_cleanly_stops_the_rest():
    with serving("--shards", "2") as (process, _):
        psutil.Process(process.pid).children()[0].terminate()
        assert process.wait() == 1
        assert "died" in process.stderr.read()


def test_one_shard_runs_alone_by_its_pod_s_name():
    Path("more.toml").write_text("[[at]]\ntime = 0.001\nAPP__MAX_BOARDS = 20")
    options = "--shards", "3", "--shard", "server-2", "--schedule", "more.toml"
    with serving(*options, APP__MAX_BOARDS=11) as (process, [url]), Client(url) as client:
        assert cap_of(url) == 3
        client.deal()
        wait_until(lambda: cap_of(url) == 6)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0


def test_no_two_shards_or_seeds_share_layouts():
    shards = [
        each for seed in range(9) for each in shard_settings(settings_with(APP__SEED=seed), 5)
    ]
    assert len({shard.seed for shard in shards}) == 45


def test_past_its_open_files_it_refuses_connections_and_then_recovers():
    def allow_few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (160, 160))

    def is_served(client):
        try:
            return client.call("score").status == 200
        except ConnectionError:
            return False

    def is_served_anew():
        with Client(url) as client:
            return is_served(client)

    with serving(preexec_fn=allow_few_files) as (_, [url]), Client(url) as early:
        board = early.deal()
        promised = early.get("/settings").json["max_connections"]
        with ExitStack() as crowd:
            served = [is_served(crowd.enter_context(Client(url))) for _ in range(200)]
            assert 0 < promised <= sum(served) < 160
            assert early.call("flag", board, (0, 0), THE_LONG_WAY).status == 200
            assert early.get("/metrics").status == 200
        wait_until(is_served_anew)


def test_a_flood_is_slowed_and_nothing_in_it_is_lost():
    with serving() as (_, [url]), ExitStack() as stack:
        clients = [stack.enter_context(Client(url)) for _ in range(100)]
        board = clients[0].deal()
        for client in clients:
            client.sendall(request("flag", board, (0, 0)) * 10)
        flags = [client.reply().json["flagged"] for client in clients for _ in range(10)]
        assert flags.count(True) == flags.count(False) == 500
        assert clients[0].get("/stats").json["requests"] == 1001


@pytest.mark.parametrize(
    ("args", "env", "cause"),
    [
        ([], {"LATENCY__HITS": "5"}, "LATENCY__HITS is not a setting; did you mean LATENCY__HIT?"),
        ([], {"BOARD__MINES": "82"}, "BOARD__MINES='82'"),
        (["--shards", "6"], {}, "raise APP__MAX_BOARDS"),
        (["--shards", "2", "--shard", "2"], {}, "--shard is 0 to 1"),
        ([], {"LATENCY__HIT": "p50=30,p99=20"}, "LATENCY__HIT='p50=30,p99=20': p99 cannot be"),
        ([], {"LATENCY__HIT": "@bad.csv"}, "LATENCY__HIT: bad.csv: line 2: 'slow'"),
        (["--schedule", "bad.toml"], {}, "the schedule's change at 20 s: ERRORS__ALL='5'"),
    ],
)
def test_bad_settings_stop_it_at_the_start(args, env, cause):
    Path("bad.csv").write_text("30\nslow")
    Path("bad.toml").write_text('[[at]]\ntime = "20s"\nERRORS__ALL = 5')
    done = sweepfarm("serve", "--port", 0, *args, env=env)
    assert done.returncode == 2 and cause in done.stderr


def test_a_taken_port_is_a_one_line_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = sweepfarm("serve", "--port", taken.getsockname()[1])
    assert done.returncode == 2
    assert re.fullmatch(r"Error: cannot listen on .* in use\n", done.stderr)


def test_the_server_loads_no_heavy_library():
    probe = (
        "import sys, sweep_server.contest.serving, sweep_lab.runtime.servers; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"ray", "ortools", "numba", "locust"} & set(loaded)
