"""The user's files: reading one within a limit, and where caches go."""

import os
from pathlib import Path

from sweep_core.errors import InputError


def read_at_most(path: Path, max_bytes: int, kind: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > max_bytes:
        raise InputError(f"{path} is over {max_bytes >> 20} MiB, which no {kind} is")
    return content


def user_cache() -> Path:
    """For a user with no home, a place that cannot be written: every cache must survive that."""
    folder = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(folder) if Path(folder).is_absolute() else Path(os.devnull)
