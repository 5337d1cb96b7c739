"""File locks, which keep a second command out of files that one is writing."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sweep_core.errors import InputError


@contextmanager
def locked(path: Path, if_taken: str) -> Iterator[None]:
    """Lock `path` until the block or the process ends, creating it and its folder if need be.

    It never waits: if the lock is held, it raises `InputError` with the message `if_taken`.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = path.open("a")
    except OSError as error:
        raise InputError(f"cannot write in {path.parent}: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(if_taken) from None
        except OSError as error:
            raise InputError(f"cannot lock {path}: {error.strerror}") from None
        yield
