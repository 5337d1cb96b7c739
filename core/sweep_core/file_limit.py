"""Every connection is an open file, and the usual limit on those is 1,024 or less."""

import resource
from contextlib import suppress

_OWN_FILES = 128


def raise_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (hard, 10_240):  # macOS refuses its own hard limit
        with suppress(ValueError, OSError):
            if wanted > soft:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return


def max_connections() -> int:
    """What the limit leaves once the process has its own files open."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return 2**20 if files == resource.RLIM_INFINITY else max(files - _OWN_FILES, 1)
