"""Helpers for tests that run the real command line."""

import json
import os
import pty
import re
import shutil
import socket
import subprocess
import sys
import time
from select import select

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


def in_a_terminal(*args, env=None):
    """Every line that the command ever drew in 80 columns, without its colours."""
    screen, terminal = pty.openpty()
    env = {**os.environ, **(env or {}), "TERM": "xterm", "COLUMNS": "80"}
    command, drawn = [*SWEEPFARM, *map(str, args)], b""
    with subprocess.Popen(command, env=env, stdout=terminal, stderr=terminal) as process:
        while select([screen], [], [], 0.1)[0] or process.poll() is None:
            if select([screen], [], [], 0)[0]:
                drawn += os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    text = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", drawn.decode())
    assert process.returncode == 0, text
    return text.splitlines()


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
