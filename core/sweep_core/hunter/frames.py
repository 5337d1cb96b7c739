"""Messages on a byte stream, each after its length as a varint.

Protobuf's own reader of these blocks on a file and takes any length, so it cannot serve a host.
"""

from typing import TypeVar

from google.protobuf.message import DecodeError, Message

M = TypeVar("M", bound=Message)

_MORE = 0x80  # set on every byte of a varint but its last
_LONGEST_PREFIX = 5


class ProtocolError(Exception):
    """The peer sent something that Mine Hunter does not allow."""


class OversizedFrameError(ProtocolError):
    """Raised on reading the length, before any of the message is awaited."""


def frame(message: Message) -> bytes:
    payload = message.SerializeToString()
    prefix, length = bytearray(), len(payload)
    while length >= _MORE:
        prefix.append(length % _MORE | _MORE)
        length //= _MORE
    prefix.append(length)
    return bytes(prefix) + payload


class FrameReader:
    """Feed it bytes in pieces of any size, and take whole messages out."""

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
