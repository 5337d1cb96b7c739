"""Calling a function in a child process, which shows its progress here.

Ray changes the environment and the signal handlers of its process, reads its addresses once on
import, and allows one session at a time. In a child, none of that touches the caller.
"""

import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from tempfile import TemporaryFile
from threading import Thread
from typing import BinaryIO, ParamSpec, TypeVar

from sweep_core.errors import SweepfarmError
from sweep_lab.runtime.collection import collect_less
from sweep_lab.runtime.streams import guard_streams

P = ParamSpec("P")
T = TypeVar("T")


def call_in_child(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Return what the function returns, or raise what it raises.

    A `KeyboardInterrupt` is passed on as Ctrl-C, and raised again once the child has wound down.
    If this process dies, so does the child.
    """
    # A terminal gets the live view. A notebook gets lines, though it sets FORCE_COLOR.
    is_terminal = bool(sys.stderr and sys.stderr.isatty())
    with _scratch_file() as file:
        pickle.dump((function, args, kwargs), file)
        file.seek(0)
        with subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(file.fileno())],
            stdin=subprocess.PIPE,
            stdout=sys.stderr if is_terminal else subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=None if is_terminal else os.environ | {"TTY_COMPATIBLE": "0"},
            pass_fds=[file.fileno()],
            start_new_session=True,
            errors="replace",
        ) as child:
            _relay_output(child)
        if child.returncode:
            raise SweepfarmError(
                f"the process that did the work ended with code {child.returncode}"
            )
        file.seek(0)
        outcome: T | BaseException = pickle.load(file)
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def _scratch_file() -> BinaryIO:
    """A file in memory where there are such, so that a full disk cannot cost the result."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("call"), "r+b", buffering=0)
    return TemporaryFile(buffering=0)


def _relay_output(child: subprocess.Popen[str]) -> None:
    try:
        for line in child.stdout or ():
            print(line, end="", file=sys.stderr, flush=True)
        child.wait()
    except KeyboardInterrupt:
        child.send_signal(signal.SIGINT)
        _relay_output(child)
        raise


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def _serve(descriptor: int) -> None:
    Thread(target=_exit_with_parent, daemon=True).start()
    collect_less()
    guard_streams()
    with open(descriptor, "r+b") as file:
        try:
            function, args, kwargs = pickle.load(file)
            outcome = function(*args, **kwargs)
        except (SweepfarmError, KeyboardInterrupt) as error:
            outcome = error
        except Exception as error:
            outcome = RuntimeError("".join(traceback.format_exception(error)))
        file.seek(0)
        pickle.dump(outcome, file)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
