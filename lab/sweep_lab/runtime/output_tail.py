"""The end of a child process's output, kept in bounded space."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from fcntl import F_SETFL, fcntl
from tempfile import TemporaryFile
from typing import BinaryIO

KEPT_BYTES = 256 * 1024
_TRIM_AT_BYTES = 16 * 2**20
_COLOURS_AND_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]|[\x00-\x08\x0b-\x1f\x7f]")


class OutputTail:
    """A `file` to give a child. Unlike a pipe, it never makes the child wait for us to read."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self._earlier = b""

    def trim(self) -> None:
        """Free the disk if the file has grown large. What is written meanwhile may be lost."""
        if os.fstat(self.file.fileno()).st_size > _TRIM_AT_BYTES:
            self._earlier = self._last_bytes()
            self.file.truncate(0)

    def text(self) -> str:
        """The last `KEPT_BYTES` as plain text, less a line that this cuts into."""
        if len(last := self._last_bytes()) == KEPT_BYTES:
            last = b"[earlier output was dropped]\n" + last.split(b"\n", 1)[-1]
        return _COLOURS_AND_CONTROLS.sub("", last.decode(errors="replace"))

    def _last_bytes(self) -> bytes:
        start = max(os.fstat(self.file.fileno()).st_size - KEPT_BYTES, 0)
        return (self._earlier + os.pread(self.file.fileno(), KEPT_BYTES, start))[-KEPT_BYTES:]


@contextmanager
def output_tail() -> Iterator[OutputTail]:
    # In append mode, the child's writes follow the file's end when it is trimmed.
    with TemporaryFile(buffering=0) as file:
        fcntl(file, F_SETFL, os.O_APPEND)
        yield OutputTail(file)
