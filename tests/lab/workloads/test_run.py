"""`sweepfarm run` as a process: its output, its files, its errors, and what it leaves behind."""

import json
import os
import re
import signal
import socket
from ipaddress import ip_address
from select import select

import pytest

from sweep_core.addresses import shards_behind
from sweep_core.errors import UnreachableError
from sweep_core.settings import parse_settings
from sweep_lab.results.traces import read_traces
from sweep_lab.results.writer import read_timeline
from sweep_lab.runtime.ray_session import loopback_environment
from sweep_lab.runtime.servers import local_server
from tests.farm.contests import QUICK, Run, get
from tests.support import free_port, in_a_terminal, sweepfarm, wait_until


def test_with_nothing_given_it_plays_its_own_server_and_keeps_earlier_results(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/summary.json").write_text("earlier")
    options = "--duration=2s", "--solver=cpsat", "--trace=2", "--out=out", "--json"
    done = sweepfarm("run", *options, env=QUICK)
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert summary["boards"] == summary["perfect_boards"] > 0
    assert summary["score_exact"] == summary["server_score"]
    assert summary["solves"]["cpsat"] > summary["solves"]["counting"] == 0
    assert "playing: left 0:00:01" in done.stderr
    assert (tmp_path / "out/summary.json").read_text() == "earlier"
    [folder] = (tmp_path / "out").glob("run-*")
    assert json.loads((folder / "summary.json").read_text()).items() >= summary.items()
    rows = read_timeline(folder)
    assert rows[-1]["score"] == summary["score"]
    assert rows[0]["points_per_second"] is rows[0]["requests_per_second"] is None
    assert not any(2 <= row["t_s"] < 2.05 for row in rows[:-1])  # no tick at the deadline
    worst, other = read_traces(folder)
    assert worst.points / worst.seconds <= other.points / other.seconds
    assert sum(span.proved for span in worst.solves["cpsat"]) > 0
    assert summary["proved"]["cpsat"] > summary["proved"]["propagation"] == 0
    assert "Board 2, drawn at random" in (folder / "report.html").read_text()


def test_a_terminal_shows_every_live_figure_and_the_result_within_its_width():
    lines = in_a_terminal("run", "--duration=2s", "--workers=1", "--out=out", env=QUICK)
    for row in (
        r"perfect on 6x5/4, 0:00:01 left",
        r"score +[1-9][\d,]* +points/s +[1-9][\d,]* +points/s now +[1-9][\d,]*",
        r"perfect +100% of [1-9][\d,]* +requests/s +[\d,]+ +move p50/p99 +[\d./]+ ms",
        r"open boards +\d+ +workers +1/1 +errors +0",
        r"Score +[\d,]+ in [\d.]+ s; the server counted the same",
    ):
        assert any(re.fullmatch(row, line.strip()) for line in lines), row
    assert max(map(len, lines)) <= 80


def test_it_keeps_to_loopback_and_on_ctrl_c_finishes_its_boards_and_leaves_nothing():
    with (
        local_server(parse_settings(QUICK)) as server,
        socket.create_server(("127.0.0.1", 0)) as proxy,
    ):
        [url] = server.urls
        proxied = {"http_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}", "no_proxy": ""}
        with Run("--server", url.removeprefix("http://") + "/", env=proxied) as run:
            run.until(lambda row: row["boards"] > 0)
            ends = [
                ip_address(end.ip.removeprefix("::ffff:"))
                for process in run.survivors()
                for connection in process.net_connections()
                for end in (connection.laddr, connection.raddr)
                if end
            ]
            os.killpg(run.process.pid, signal.SIGINT)
            assert run.process.wait(60) == 130
        stats = get(url, "/stats")
        assert not select([proxy], [], [], 0)[0]
    assert ends
    assert all(end.is_loopback for end in ends)
    assert (run.summary["status"], run.summary["score_exact"]) == ("interrupted", stats["score"])
    assert (stats["outstanding"], stats["checked"]) == (0, stats["perfect"])
    assert f"{run.summary['score']:,}" in run.output
    wait_until(lambda: not run.survivors(), timeout=10)


def test_a_killed_driver_leaves_its_results_so_far_and_no_process():
    with Run(env=QUICK) as run:
        row = run.until(lambda row: row["boards"] > 0)
    wait_until(lambda: not run.survivors(), timeout=30)
    assert run.summary["status"] == "playing"
    assert run.summary["score"] >= row["score"] > 0


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("--server 127.0.0.1:{free}", 3, "cannot reach http://127.0.0.1"),
        ("--ray-address 127.0.0.1:{free}", 3, "cannot reach a Ray cluster"),
        ("--metrics-port {taken}", 2, "Address already in use"),
        ("--workers 5000", 2, "can place"),
        ("--strategy prefect", 2, "did you mean perfect?"),
        ("--strategy fast --solver cpsat --ray-address 127.0.0.1:{free}", 2, "drop --solver"),
        ("--shards 9", 2, "APP__MAX_BOARDS"),
    ],
)
def test_what_cannot_work_is_one_line_and_leaves_no_folder(arguments, code, cause, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ports = {"free": free_port(), "taken": taken.getsockname()[1]}
        done = sweepfarm("run", "--out", "out", *arguments.format(**ports).split())
    assert done.returncode == code
    assert cause in done.stderr.splitlines()[-1]
    assert len(done.stderr.splitlines()) <= 2
    assert not (tmp_path / "out").exists()


def test_a_process_s_ray_sessions_share_the_token_that_ray_remembers(tmp_path):
    assert loopback_environment(tmp_path) == loopback_environment(tmp_path)


def resolve_shards(urls):
    return shards_behind(urls, socket.getaddrinfo)


def resolving_to(monkeypatch, *addresses):
    found = [(0, 0, 0, "", (address, 8000)) for address in addresses]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)


def test_a_name_with_several_addresses_is_a_shard_for_each(monkeypatch):
    resolving_to(monkeypatch, "127.0.0.3", "127.0.0.2", "::1")
    shards = ["http://shards:8000/game#127.0.0.2", "http://shards:8000/game#127.0.0.3"]
    assert resolve_shards(["http://shards:8000/game", "http://shards:8000/game"]) == shards


def test_a_host_s_two_address_families_are_one_shard(monkeypatch):
    resolving_to(monkeypatch, "::1", "127.0.0.1")
    assert resolve_shards(["http://localhost:8000"]) == ["http://localhost:8000"]


def test_a_name_that_cannot_exist_is_unreachable():
    with pytest.raises(UnreachableError, match="cannot find"):
        resolve_shards(["http://a..b"])
