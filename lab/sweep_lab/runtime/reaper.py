"""A process that clears up after a local Ray, even if the command that started it is killed.

Ray's agents would otherwise linger for a minute, and its folder for ever.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def reaper(folder: str) -> Iterator[Callable[[int], None]]:
    """When this block or this process ends, remove `folder` and kill what was handed over.

    Yields a function that takes the pid of a session's leader, and so hands over all its members.
    """
    command = [sys.executable, "-P", "-m", __name__, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as process:

        def hand_over(pid: int) -> None:
            assert process.stdin
            os.write(process.stdin.fileno(), b"%d\n" % pid)

        yield hand_over


def _clear_up_when_released(folder: str) -> None:
    leaders = {int(line): _process(int(line)) for line in sys.stdin}
    # psutil knows a process by its start time too, so a reused pid is safe.
    sessions = {pid for pid, leader in leaders.items() if _process(pid) in (leader, None)}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(process.pid) in sessions:
                process.kill()
    shutil.rmtree(folder, ignore_errors=True)


def _process(pid: int) -> psutil.Process | None:
    try:
        return psutil.Process(pid)
    except psutil.NoSuchProcess:
        return None


if __name__ == "__main__":
    _clear_up_when_released(sys.argv[1])
