"""The user's files: finding one, reading it within a limit, and where caches go."""

import os
from pathlib import Path

from sweep_core.errors import InputError


def typed_path(text: str | Path) -> Path:
    """A shell leaves the ~ in `--out=~/x` alone. One that names no user stays as it is."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own raises for ~nobody)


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
    folder = typed_path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return folder if folder.is_absolute() else Path(os.devnull)
