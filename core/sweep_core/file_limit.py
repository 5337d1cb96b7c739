"""The limit on open files, which caps connections and is usually 1,024 or less."""

import os
import resource
from contextlib import suppress
from fcntl import F_DUPFD, fcntl

_OWN_FILES = 128


def raise_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (hard, 10_240):  # macOS refuses its own hard limit
        with suppress(ValueError, OSError):
            if wanted > soft:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return


def reserve_descriptors(count: int) -> None:
    """Grow the process's table of files now. Linux stalls it for 10 ms whenever that doubles."""
    with suppress(OSError), open(os.devnull) as any_file:  # noqa: PTH123
        os.close(fcntl(any_file, F_DUPFD, min(count, max_connections())))


def max_connections() -> int:
    """How many connections the limit allows, after a reserve for the process's other files."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return 2**20 if files == resource.RLIM_INFINITY else max(files - _OWN_FILES, 1)
