"""Encoding Mine Hunter: messages framed by a varint length, and boards as rows of text.

Protobuf's own frame reader blocks on a file and takes any length, so it cannot serve a host.
"""

from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from sweep_core.game.geometry import Shape
from sweep_core.game.position import Position
from sweep_core.hunter.mine_pb2 import MineState

M = TypeVar("M", bound=Message)

_MORE = 0x80  # set on every byte of a varint but its last
_LONGEST_PREFIX = 5

_SYMBOLS = b".12345678#F"  # indexed by what a `Position` holds
_CELLS = bytes(range(len(_SYMBOLS)))
_TO_SYMBOLS = bytes.maketrans(_CELLS, _SYMBOLS)
_TO_CELLS = bytes.maketrans(_SYMBOLS, _CELLS)


class ProtocolError(Exception):
    """The peer sent something that Mine Hunter does not allow."""


class OversizedFrameError(ProtocolError):
    """A frame's length is over the limit. Raised before any of the message is awaited."""


def frame(message: Message) -> bytes:
    payload = message.SerializeToString()
    prefix, length = bytearray(), len(payload)
    while length >= _MORE:
        prefix.append(length % _MORE | _MORE)
        length //= _MORE
    prefix.append(length)
    return bytes(prefix) + payload


class FrameReader:
    """Splits a byte stream, fed in pieces of any size, into messages."""

    def __init__(self, max_length: int) -> None:
        self._max_length = max_length
        self._unread = bytearray()

    @property
    def has_unread(self) -> bool:
        return bool(self._unread)

    def feed(self, data: bytes) -> None:
        self._unread += data

    def take(self, kind: type[M]) -> M | None:
        """The next message, or None until all of it has arrived."""
        unread, length = self._unread, 0
        for index, byte in enumerate(unread[:_LONGEST_PREFIX]):
            length |= byte % _MORE << 7 * index
            if length > self._max_length:
                raise OversizedFrameError(f"a message is over {self._max_length:,} bytes long")
            if byte < _MORE:
                return self._parse(kind, index + 1, index + 1 + length)
        if len(unread) >= _LONGEST_PREFIX:
            raise ProtocolError("a message's length never ends")
        return None

    def _parse(self, kind: type[M], start: int, end: int) -> M | None:
        if len(self._unread) < end:
            return None
        payload = bytes(self._unread[start:end])
        del self._unread[:end]
        try:
            return kind.FromString(payload)
        except DecodeError:
            raise ProtocolError(f"a message is not a {kind.__name__}") from None


def write_rows(state: MineState, view: bytes | bytearray) -> None:
    text, width = view.translate(_TO_SYMBOLS).decode(), state.width
    del state.row[:]
    state.row.extend([text[start : start + width] for start in range(0, len(text), width)])


def read_rows(state: MineState, shape: Shape) -> Position:
    rows = state.row[:]
    if len(rows) != shape.height or set(map(len, rows)) != {shape.width}:
        raise ProtocolError(f"a state's rows do not make a {shape.width}x{shape.height} board")
    text = "".join(rows).encode()
    if unknown := text.translate(None, _SYMBOLS):
        raise ProtocolError(f"a state's rows hold {unknown.decode()[0]!r}, which is no cell")
    return Position(shape, text.translate(_TO_CELLS))
