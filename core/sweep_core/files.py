"""The user's files: finding one, reading it within a limit, and where caches go."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sweep_core.errors import InputError


def typed_path(text: str | Path) -> Path:
    """Expand a leading ~, which a shell leaves alone in `--out=~/x`. An unknown ~user stays."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own raises for ~nobody)


def read_at_most(path: Path, max_bytes: int, kind: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{str(path)!r} is not a file's name") from None
    if len(content) > max_bytes:
        raise InputError(f"{path} is over {max_bytes >> 20} MiB, which no {kind} is")
    return content


def read_text(path: Path, max_bytes: int, kind: str) -> str:
    """A UTF-8 file's text, with every line ended by a line feed."""
    try:
        text = read_at_most(path, max_bytes, kind).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as that") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def writing() -> Iterator[None]:
    """Turn a failure to write results, such as a full disk, into a one-line error."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write results: {error}") from None


def user_cache() -> Path:
    """The user's cache folder. With no home it is unwritable, which every cache must survive."""
    folder = typed_path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return folder if folder.is_absolute() else Path(os.devnull)
