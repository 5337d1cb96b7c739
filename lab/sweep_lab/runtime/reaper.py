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
def reaper(folder: str, processes: set[psutil.Process]) -> Iterator[None]:
    """When this block or this process ends, `processes` are killed and `folder` is removed."""
    command = [sys.executable, "-P", "-m", __name__, folder, *(str(p.pid) for p in processes)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield


def _clear_up_when_released(folder: str, *pids: str) -> None:
    # psutil knows a process by its start time too, so a reused pid is safe.
    processes = [each for each in psutil.process_iter() if str(each.pid) in pids]
    sys.stdin.read()
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _clear_up_when_released(*sys.argv[1:])
