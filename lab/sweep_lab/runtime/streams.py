"""Standard streams that cannot break the work: closed, full, or short of characters."""

import codecs
import io
import os
import sys
from typing import Any, TextIO

_IN_ASCII = {"±": "+/-", **dict(zip("▁▂▃▄▅▆▇█", "_.:-=+*#", strict=True))}
# Click writes UTF-8 to a stream whose codec is called ascii, so ours has another name.
_PLAIN = "sweepfarm_ascii"


class GuardedOutput(io.FileIO):
    """A descriptor that drops what it cannot write, and keeps the `failure`."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            return len(data) if self.failure else super().write(data)
        except OSError as error:
            self.failure = error
            return len(data)


def guard_streams() -> GuardedOutput:
    """Replace standard output and error with guarded ones, and return that of the output."""
    _fill_closed_streams()
    codecs.register(_find_plain_codec)
    codecs.register_error(__name__, _spell_out)
    output, errors = (GuardedOutput(descriptor, "w", closefd=False) for descriptor in (1, 2))
    sys.stdout, sys.stderr = _as_text(output, sys.stdout), _as_text(errors, sys.stderr)
    return output


def _fill_closed_streams() -> None:
    """Reopen closed standard streams, so that no socket takes descriptor 0 to 2."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _as_text(output: GuardedOutput, original: TextIO | None) -> TextIO:
    encoding = original.encoding if original else "utf-8"
    if codecs.lookup(encoding).name == "ascii":
        encoding = _PLAIN
    return io.TextIOWrapper(io.BufferedWriter(output), encoding, __name__, line_buffering=True)


def _find_plain_codec(name: str) -> codecs.CodecInfo | None:
    if name != _PLAIN:
        return None
    usual = codecs.lookup("ascii")
    return codecs.CodecInfo(
        usual.encode, usual.decode, incrementalencoder=usual.incrementalencoder, name=name
    )


def _spell_out(error: UnicodeError) -> tuple[str | bytes, int]:
    """Write a character that the encoding lacks. A file name's undecoded bytes stay as they are."""
    assert isinstance(error, UnicodeEncodeError)
    character, end = error.object[error.start], error.start + 1
    if "\udc80" <= character <= "\udcff":
        return os.fsencode(character), end
    code = ord(character)
    return _IN_ASCII.get(character, f"\\u{code:04x}" if code < 2**16 else f"\\U{code:08x}"), end
