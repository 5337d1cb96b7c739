"""How long a thread has wanted a core and not had one."""

from contextlib import suppress
from pathlib import Path


def seconds_awaiting_a_core() -> float:
    """The calling thread's total so far; 0 on systems other than Linux, which do not report it."""
    with suppress(OSError):
        return int(Path("/proc/thread-self/schedstat").read_bytes().split()[1]) / 1e9
    return 0.0
