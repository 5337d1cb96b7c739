"""Helpers for tests that run the real command line."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time

import psutil
import pytest

SWEEPFARM = [sys.executable, "-m", "sweep_lab"]


def sweepfarm(*args, env=None, cwd=None, timeout=180):
    """Run the command to its end. `env` adds to the environment."""
    return subprocess.run(
        [*SWEEPFARM, *map(str, args)],
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=timeout,
        capture_output=True,
        text=True,
        check=False,
    )


def sweepfarm_json(*args, **options):
    done = sweepfarm(*args, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def program(name):
    """The path of a program that a test needs. Only CI insists on having it."""
    if path := shutil.which(name):
        return path
    if os.environ.get("CI"):
        pytest.fail(f"{name} is not installed")
    pytest.skip(f"{name} is not installed")
