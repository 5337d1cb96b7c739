"""Runs a command so that neither it nor any of its descendants outlives us, even if we are killed.

A small process stands between us and the command. It reads what to run from its standard input,
writes the command's pid and later its exit code to its standard output, and ends every descendant
once its input has more to read or is closed.
"""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from selectors import EVENT_READ, PollSelector
from time import monotonic, sleep
from typing import IO, Any

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_LOOK_EVERY_S = 0.2
# A process that is stuck in the kernel, or is another user's, survives SIGKILL.
_KILL_TIMEOUT_S = 10


class Supervised:
    """A running command. As with `Popen`, a negative exit code is the signal that ended it."""

    def __init__(self, pid: int, supervisor: subprocess.Popen[bytes]) -> None:
        self.pid = pid
        self.returncode: int | None = None
        self._supervisor = supervisor

    def poll(self) -> int | None:
        """The exit code, or None while the command runs."""
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        """Wait for the exit code, or raise `subprocess.TimeoutExpired`."""
        if self.returncode is None:
            reports = self._supervisor.stdout
            assert reports
            if not _readable([reports.fileno()], timeout):
                raise subprocess.TimeoutExpired(str(self.pid), timeout or 0)
            if line := reports.readline():
                self.returncode = int(line)
            else:  # the supervisor was itself killed, which leaves its job to us
                with suppress(OSError):
                    os.killpg(self.pid, signal.SIGKILL)
                self.returncode = -signal.SIGKILL
        return self.returncode

    def kill(self) -> None:
        """End the command and its process group at once, with no grace."""
        if self.poll() is None:
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)

    def send_signal(self, number: int) -> None:
        """Signal the command alone, unless it has ended."""
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


@contextmanager
def supervised(
    command: Sequence[str],
    *,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    output: IO[Any] | None = None,
    pass_fds: Sequence[int] = (),
    grace_s: float = 0,
    scratch: str | None = None,
) -> Iterator[Supervised]:
    """Run a command during this block, whose exit waits until all its descendants are gone.

    Args:
        command: The program and its arguments. If it cannot be started, that is an `OSError`.
        cwd: Its working folder; by default, ours.
        env: Its whole environment; by default, ours.
        output: Gets its standard output and error; by default they are dropped.
        pass_fds: Descriptors that it inherits, under the same numbers.
        grace_s: The time between SIGTERM and SIGKILL. With 0 there is no SIGTERM.
        scratch: A folder to remove once they are gone.
    """
    order = {
        "command": list(command),
        "cwd": cwd and os.fspath(cwd),
        "env": dict(os.environ if env is None else env),
        "pass_fds": list(pass_fds),
        "grace_s": grace_s,
        "scratch": scratch,
    }
    # -P keeps the working folder off its import path, and its own session keeps Ctrl-C from it.
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        bufsize=0,  # so that a line which has not been read yet is still in the pipe
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=output or subprocess.DEVNULL,
        pass_fds=pass_fds,
        start_new_session=True,
    ) as supervisor:
        assert supervisor.stdin
        assert supervisor.stdout
        with open(supervisor.stdin.fileno(), "wb", closefd=False) as orders:
            orders.write(json.dumps(order).encode() + b"\n")
        if not (line := supervisor.stdout.readline()):
            raise OSError(f"the supervisor of {command[0]} ended with code {supervisor.wait()}")
        if isinstance(pid := json.loads(line), list):
            raise OSError(*pid)
        process = Supervised(pid, supervisor)
        try:
            yield process
        finally:
            # Closing the pipe would not do if a fork of ours held a copy of it.
            with suppress(BrokenPipeError):
                supervisor.stdin.write(b"\n")
            supervisor.wait()
            process.wait()


class _Descendants:
    """The command and all that it has started, as its supervisor sees them."""

    def __init__(self, command: subprocess.Popen[bytes], adopts_orphans: bool) -> None:
        self._command, self._adopts_orphans = command, adopts_orphans
        self._known: set[psutil.Process] = set()

    def living(self) -> set[psutil.Process]:
        found = set(psutil.Process().children(recursive=True))
        if not self._adopts_orphans:
            # psutil knows a process by its start time too, so a reused pid is safe.
            found |= {process for process in self._known if process.is_running()}
            for process in psutil.process_iter():
                with suppress(OSError):
                    if process.pid and os.getsid(process.pid) == self._command.pid:
                        found.add(process)
        self._known = found
        return found

    def reap(self) -> None:
        """Collect every child that has ended, and report the command's exit code."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._command.pid and self._command.returncode is None:
                    self._command.returncode = os.waitstatus_to_exitcode(ended[1])
                    _report(self._command.returncode)

    def end(self, grace_s: float) -> None:
        if grace_s:
            self._signal(signal.SIGTERM)
            self._await_end(grace_s)
        deadline = monotonic() + _KILL_TIMEOUT_S
        # Again and again, since one may have forked between our look and our signal.
        while self._signal(signal.SIGKILL) and monotonic() < deadline:
            self._await_end(0.1)

    def _signal(self, number: int) -> bool:
        """Signal them all, and say whether there were any."""
        for process in (living := self.living()):
            with suppress(psutil.Error):
                process.send_signal(number)
        return bool(living)

    def _await_end(self, timeout_s: float) -> None:
        deadline, pause_s = monotonic() + timeout_s, 0.002
        while monotonic() < deadline:
            sleep(pause_s := min(2 * pause_s, 0.05))
            self.reap()
            if not self.living():
                return


def _supervise(
    command: list[str], cwd: str | None, env: dict[str, str], pass_fds: list[int], grace_s: float
) -> None:
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    adopts_orphans = _become_subreaper()
    try:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            pass_fds=pass_fds,
            start_new_session=True,
        )
    except OSError as error:
        _report([error.errno, error.strerror, error.filename])
        return
    descendants = _Descendants(process, adopts_orphans)
    try:
        for descriptor in pass_fds:
            os.close(descriptor)
        _report(process.pid)
        timeout_s = None if adopts_orphans else _LOOK_EVERY_S
        while 0 not in (ready := _readable([0, signals], timeout_s)):
            if ready and set(os.read(signals, 4096)) != {signal.SIGCHLD}:
                break
            descendants.reap()
            if not adopts_orphans:
                descendants.living()  # to know them before their parents end
    finally:
        descendants.end(grace_s)


def _become_subreaper() -> bool:
    """Have orphaned descendants become our children, where the system can do so."""
    if not sys.platform.startswith("linux"):
        return False
    arguments = map(ctypes.c_ulong, (1, 0, 0, 0))
    return not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *arguments)


def _readable(descriptors: Sequence[int], timeout_s: float | None) -> list[int]:
    """Those that can be read or were closed. Unlike `select`, this takes numbers over 1023."""
    with PollSelector() as selector:
        for descriptor in descriptors:
            selector.register(descriptor, EVENT_READ)
        return [key.fd for key, _ in selector.select(timeout_s)]


def _report(value: object) -> None:
    with suppress(BrokenPipeError):
        os.write(1, json.dumps(value).encode() + b"\n")


def _main(scratch: str | None, **order: Any) -> None:
    # A Ray worker kills its children as it ends, so the work is left to a grandchild.
    if grandchild := os.fork():
        for descriptor in (0, 1, *order["pass_fds"]):
            os.close(descriptor)
        os.waitpid(grandchild, 0)
        return
    try:
        _supervise(**order)
    finally:
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__" and (_order := sys.stdin.readline()).endswith("\n"):
    _main(**json.loads(_order))
