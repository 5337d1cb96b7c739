"""A process that clears up after a local Ray, even if the command that started it is killed.

Ray's agents would otherwise linger for a minute, and its folder for ever.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def reaper(home: str) -> Iterator[None]:
    """When this block or this process ends, remove `home` and kill the processes that live in it.

    Those are the ones started in this block with `HOME` set to it, so they need not be known yet.
    """
    command = [sys.executable, "-P", "-m", __name__, home]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield


def _clear_up_when_released(home: str) -> None:
    sys.stdin.read()
    killed: set[psutil.Process] = set()
    while found := set(_living_in(home)) - killed:  # one may have started another meanwhile
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        killed |= found
    shutil.rmtree(home, ignore_errors=True)


def _living_in(home: str) -> Iterator[psutil.Process]:
    began = psutil.Process().create_time()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.create_time() >= began and process.environ().get("HOME") == home:
                yield process


if __name__ == "__main__":
    _clear_up_when_released(sys.argv[1])
