"""Terminals that close, containers' quotas, and what a user's shell, folder and process hold."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from sweep_core import cores
from sweep_core.errors import InputError
from sweep_lab.learner.training import train
from sweep_lab.runtime.interrupts import stop_requests
from sweep_lab.runtime.ray_session import ray_session
from tests.farm.contests import QUICK
from tests.support import SWEEPFARM, has_ended, wait_until

LEFT_IN_THE_SHELL = {
    "RAY_ADDRESS": "127.0.0.1:9",
    "RAY_REDIS_ADDRESS": "127.0.0.1:9",
    "RAY_OVERRIDE_RESOURCES": '{"CPU": 0}',
    "HOME": "/no/such/home",
}

AFTER_IMPORTING_RAY = """
import os, psutil, ray
from ray._private import ray_constants
from sweep_core.errors import InputError
from sweep_lab.contest import contest_stage
from sweep_lab.runtime.ray_session import ray_session

ray_constants.ENABLE_RAY_CLUSTER = True  # as importing it does on Linux
start = ray.init

def start_if_safe(**options):
    assert ray.util.get_node_ip_address() == "127.0.0.1"
    start(**options)

ray.init, before = start_if_safe, dict(os.environ)
with ray_session(cpus=16):
    try:
        with contest_stage():
            raise SystemExit("a second Ray started")
    except InputError as error:
        assert "already uses a Ray" in str(error)
    path = ray.get(ray.remote(lambda: __import__("sys").path).remote())
    assert os.getcwd() not in path and os.path.dirname(__file__) not in path, path
    family = psutil.Process().children(recursive=True)
    workers = [p for p in family if p.cmdline()[:1] and p.cmdline()[0].startswith("ray::IDLE")]
    assert 1 <= len(workers) <= 2, workers
    addresses = {each.laddr.ip for p in family for each in p.net_connections()}
    assert {each.removeprefix("::ffff:") for each in addresses} == {"127.0.0.1"}, addresses
assert dict(os.environ) == before and ray_constants.ENABLE_RAY_CLUSTER
"""


def test_a_run_in_odd_surroundings_finishes_its_boards_when_its_terminal_closes():
    for name in ("statistics", "dotenv", "random"):
        Path(f"{name}.py").write_text("open('imported', 'w'); raise SystemExit")
    screen, terminal = pty.openpty()
    cache = {"XDG_CACHE_HOME": str(Path.home() / ".cache")}
    with subprocess.Popen(
        [*SWEEPFARM, "run", "--out=out"],
        env=cache | dict(os.environ) | QUICK | LEFT_IN_THE_SHELL | {"TERM": "xterm"},
        stdout=terminal,
        stderr=terminal,
        start_new_session=True,
    ) as run:
        try:
            wait_until(lambda: run.poll() is not None or Path("out/timeline.csv").exists(), 120)
            os.close(screen)
            os.close(terminal)
            os.killpg(run.pid, signal.SIGHUP)
            assert run.wait(60) == 130
        finally:
            run.kill()
    summary = json.loads(Path("out/summary.json").read_text())
    assert (summary["status"], summary["faults"].get("workers_lost", 0)) == ("interrupted", 0)
    assert summary["boards"] == summary["perfect_boards"] > 0
    assert Path("out/report.html").exists()
    assert not Path("imported").exists()


@pytest.mark.parametrize(("inherited", "stops"), [(signal.SIG_DFL, 1), (signal.SIG_IGN, 0)])
def test_hangups_are_one_request_to_stop_and_none_under_nohup(inherited, stops):
    before = signal.signal(signal.SIGHUP, inherited)
    try:
        with stop_requests() as stop:
            for _ in range(3):
                signal.raise_signal(signal.SIGHUP)
        assert (stop.count, signal.getsignal(signal.SIGHUP)) == (stops, signal.SIG_IGN)
    finally:
        signal.signal(signal.SIGHUP, before)


@pytest.mark.skipif(not psutil.LINUX, reason="elsewhere Ray keeps to loopback anyway")
def test_a_ray_imported_earlier_keeps_to_loopback_and_starts_only_the_workers_needed(tmp_path):
    (script := tmp_path / "scripts/mine.py").parent.mkdir()
    script.write_text(AFTER_IMPORTING_RAY)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_driver_killed_while_ray_starts_leaves_no_process_or_folder():
    def agents():
        with suppress(psutil.Error):
            family = psutil.Process(run.pid).children(recursive=True)
            return [each for each in family if "agent" in " ".join(each.cmdline()[:3])]

    with subprocess.Popen([*SWEEPFARM, "run"]) as run:
        try:
            started = wait_until(agents)
            home = Path(started[0].parent().environ()["HOME"])
        finally:
            run.kill()
    wait_until(lambda: all(map(has_ended, started)) and not home.exists(), timeout=20)


def test_a_deleted_working_folder_is_named(tmp_path):
    tmp_path.rmdir()
    with pytest.raises(InputError, match="working folder no longer exists"), ray_session():
        pass
    with pytest.raises(InputError, match="working folder no longer exists"):
        train(Path("policy"), None, 1, None, None)


V1 = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("group", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/", {"cpu.max": "max 100000\n"}, 64),
        ("0::/", {"cpu.max": "9900000 100000\n"}, 64),
        ("0::/pod/app", {"pod/cpu.max": "20000 100000", "pod/app/cpu.max": "max 100000"}, 1),
        ("3:cpu,cpuacct:/docker/id", V1 | {"cpu/cpu.cfs_quota_us": "300000\n"}, 3),
        ("3:cpu:/", V1 | {"cpu/cpu.cfs_quota_us": "-1\n"}, 64),
    ],
)
def test_a_container_s_quota_limits_the_cores(group, files, expected, tmp_path, monkeypatch):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": group}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    quotas = list(cores.cpu_quotas(tmp_path))
    monkeypatch.setattr(cores, "cpu_quotas", lambda: quotas)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert cores.local_cores() == expected
