"""A supervised command and its descendants end with the block, or with whoever started them."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from time import monotonic, sleep

import psutil
import pytest

from sweep_lab.runtime.supervisor import supervised

# It leaves an orphan in a session of its own, which ignores SIGTERM, and names both in `pids`.
DAEMON = """
import os, signal, time
leader = os.getpid()
if not os.fork():
    os.setsid()
    if os.fork():
        time.sleep(0 if os.uname().sysname == "Linux" else 1)
        os._exit(0)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with open("partial", "w") as file:
        print(leader, os.getpid(), file=file)
    os.rename("partial", "pids")
time.sleep(60)
"""


def await_true(condition: Callable[[], object]) -> None:
    deadline = monotonic() + 30
    while not condition():
        assert monotonic() < deadline
        sleep(0.02)


def processes_named_in(folder: Path) -> list[psutil.Process]:
    await_true((folder / "pids").exists)
    return [psutil.Process(int(pid)) for pid in (folder / "pids").read_text().split()]


def test_a_command_has_its_folder_environment_and_output_and_gives_its_code(tmp_path: Path) -> None:
    command = ["/bin/sh", "-c", "echo $WORD > word; echo out; echo err >&2; exit 3"]
    env = {"WORD": "hello", "PYTHONHOME": "/breaks/any/python"}
    with (
        (tmp_path / "log").open("wb") as log,
        supervised(command, cwd=tmp_path, env=env, output=log) as process,
    ):
        assert (process.wait(30), process.poll()) == (3, 3)
    assert (tmp_path / "word").read_text() == "hello\n"
    assert (tmp_path / "log").read_text() == "out\nerr\n"


def test_a_missing_program_is_named() -> None:
    with pytest.raises(FileNotFoundError, match="no-such-program"), supervised(["no-such-program"]):
        pass


@pytest.mark.parametrize(("grace_s", "ended_by"), [(0, signal.SIGKILL), (0.5, signal.SIGTERM)])
def test_even_a_daemon_is_gone_after_the_block(
    tmp_path: Path, grace_s: float, ended_by: int
) -> None:
    with supervised([sys.executable, "-c", DAEMON], cwd=tmp_path, grace_s=grace_s) as process:
        family = processes_named_in(tmp_path)
        assert (process.pid, process.poll()) == (family[0].pid, None)
    assert not any(each.is_running() for each in family)
    assert process.poll() == -ended_by


def test_nothing_outlives_a_killed_owner(tmp_path: Path) -> None:
    owner = (
        "import sys; from sweep_lab.runtime.supervisor import supervised\n"
        "with supervised([sys.executable, '-c', sys.argv[1]]) as process: process.wait()"
    )
    with subprocess.Popen([sys.executable, "-c", owner, DAEMON], cwd=tmp_path) as process:
        try:
            family = processes_named_in(tmp_path)
        finally:
            process.kill()
    await_true(lambda: not any(each.is_running() for each in family))


def test_only_the_command_holds_a_passed_descriptor() -> None:
    reader, writer = os.pipe()
    script = f"import os, time; os.write({writer}, b'hi'); os.close({writer}); time.sleep(60)"
    with (
        os.fdopen(reader, "rb") as pipe,
        supervised([sys.executable, "-c", script], pass_fds=[writer]) as process,
    ):
        os.close(writer)
        assert (pipe.read(), process.poll()) == (b"hi", None)
        process.send_signal(signal.SIGUSR1)
        assert process.wait(30) == -signal.SIGUSR1
