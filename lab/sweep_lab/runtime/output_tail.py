"""The end of a child process's output, kept in bounded space."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from fcntl import F_SETFL, fcntl
from tempfile import TemporaryFile
from typing import BinaryIO

KEPT_BYTES = 256 * 1024
_LAST_LINES = 20
_TRIM_AT_BYTES = 16 * 2**20
_COLOURS_AND_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]|[\x00-\x08\x0b-\x1f\x7f]")


class OutputTail:
    """A `file` to give a child. Unlike a pipe, it never makes the child wait for us to read."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self._earlier = b""
        self._read_up_to = 0

    def trim(self) -> None:
        """Free the disk if the file has grown large. What is written meanwhile may be lost."""
        if os.fstat(self.file.fileno()).st_size > _TRIM_AT_BYTES:
            self._earlier = self._last_bytes()
            self.file.truncate(0)
            self._read_up_to = 0

    def text(self) -> str:
        """The last `KEPT_BYTES` as plain text, less a line that this cuts into."""
        if len(last := self._last_bytes()) == KEPT_BYTES:
            last = b"[earlier output was dropped]\n" + last.split(b"\n", 1)[-1]
        return _plain(last)

    def last_lines(self) -> str:
        """Enough of the end for a traceback."""
        return "\n".join(self.text().strip().splitlines()[-_LAST_LINES:])

    def new_lines(self) -> list[str]:
        """The next of the whole lines that this method has not yet given. It also trims."""
        data = os.pread(self.file.fileno(), KEPT_BYTES, self._read_up_to)
        length = data.rfind(b"\n") + 1 or len(data) // KEPT_BYTES * KEPT_BYTES
        self._read_up_to += length
        self.trim()
        return _plain(data[:length]).splitlines()

    def _last_bytes(self) -> bytes:
        start = max(os.fstat(self.file.fileno()).st_size - KEPT_BYTES, 0)
        return (self._earlier + os.pread(self.file.fileno(), KEPT_BYTES, start))[-KEPT_BYTES:]


def _plain(output: bytes) -> str:
    return _COLOURS_AND_CONTROLS.sub("", output.decode(errors="replace"))


@contextmanager
def output_tail() -> Iterator[OutputTail]:
    # In append mode, the child's writes follow the file's end when it is trimmed.
    with TemporaryFile(buffering=0) as file:
        fcntl(file, F_SETFL, os.O_APPEND)
        yield OutputTail(file)
