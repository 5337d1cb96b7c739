"""Reads the files of `solve` and `bench`. Every failure names the file."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from sweep_core.errors import InputError
from sweep_core.game.layout import Layout
from sweep_core.game.position import Position
from sweep_core.solver.formats import parse_layout, parse_positions

MAX_MEGABYTES = 64


def read_positions(path: Path, mines: int | None) -> list[Position]:
    with _naming(path):
        if path.suffix.lower() == ".mbf":
            raise InputError("this is a layout, not a position; play it with `bench --layout`")
        return parse_positions(_content(path).decode("utf-8-sig"), mines)


def read_layout(path: Path) -> Layout:
    with _naming(path):
        return parse_layout(_content(path))


def _content(path: Path) -> bytes:
    open_ = gzip.open if path.suffix.lower() == ".gz" else open
    with nullcontext(sys.stdin.buffer) if str(path) == "-" else open_(path, "rb") as file:
        content: bytes = file.read(MAX_MEGABYTES * 2**20 + 1)
    if len(content) > MAX_MEGABYTES * 2**20:
        raise InputError(f"it is over the limit of {MAX_MEGABYTES} MB; split it")
    return content


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as that") from None
    except (InputError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
