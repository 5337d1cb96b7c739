"""Finds the game request at the start of a connection's bytes, with llhttp.

The request line and the headers are parsed and cached apart, since a client varies the first and
repeats the second.
"""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

from sweep_server.contest.game_request import GameRequest, Target, parse_target, with_body
from sweep_server.contest.models import MAX_BODY_BYTES

# A longer request, or a longer request line, is left to FastAPI. This also bounds the caches.
MAX_REQUEST_BYTES, MAX_LINE_BYTES = 32_768, 2048

CLOSE = b"connection: close\r\n"
# The `Connection` header of a reply that keeps the connection open, by the request's version.
_KEEP_ALIVE = {b"HTTP/1.1": b"", b"HTTP/1.0": b"connection: keep-alive\r\n"}
_VERSION_BYTES = len(b"HTTP/1.1")
_BLANK_LINE = b"\r\n\r\n"
# Picks fields from a head that llhttp has passed. Its callbacks would cost more than all the rest.
_FIELD = re.compile(
    rb"\n(content-type|content-length|transfer-encoding|expect):([^\r]*(?:\r\n[ \t][^\r]*)*)"
)
_CHUNKED_HEAD = b"POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n"


class NoRequest(Enum):
    INCOMPLETE = auto()
    AWAITS_CONTINUE = auto()
    """The client sends its body only once it is told to."""
    FOR_FASTAPI = auto()
    """It is another kind of request, or an invalid one."""


class _Headers(NamedTuple):
    """What matters of a request's headers. `length` is None for a chunked body."""

    content_type: bytes
    length: int | None
    expects_continue: bool
    reply_connection: bytes


def read_request(unread: bytes) -> tuple[GameRequest, bytes, bytes] | NoRequest:
    """The first request in `unread`, the `Connection` header for its reply, and the bytes left."""
    data = unread.lstrip(b"\r\n")  # some clients send an empty line after a body
    if (blank_line := data.find(_BLANK_LINE, 0, MAX_REQUEST_BYTES)) < 0:
        is_hopeful = len(unread) < MAX_REQUEST_BYTES and _is_valid_so_far(data)
        return NoRequest.INCOMPLETE if is_hopeful else NoRequest.FOR_FASTAPI
    line_end, head_end = data.find(b"\r\n"), blank_line + len(_BLANK_LINE)
    if line_end > MAX_LINE_BYTES or not (target := _parse_line(data[:line_end])):
        return NoRequest.FOR_FASTAPI
    if not (headers := _parse_headers(data[line_end - _VERSION_BYTES : head_end])):
        return NoRequest.FOR_FASTAPI
    content_type, length, expects_continue, connection = headers
    if expects_continue and length != 0 and head_end == len(data):
        return NoRequest.AWAITS_CONTINUE
    if length is None:
        if isinstance(chunked := _read_chunks(data, head_end), NoRequest):
            return chunked
        body, end = chunked
    elif (end := head_end + length) > len(data):
        return NoRequest.INCOMPLETE
    else:
        body = data[head_end:end]
    request = with_body(target, content_type, body)
    return (request, connection, data[end:]) if request else NoRequest.FOR_FASTAPI


class _Body:
    """Collects a chunked body from llhttp."""

    def __init__(self) -> None:
        self.data, self.is_complete = bytearray(), False
        self.on_body = self.data.extend

    def on_message_complete(self) -> None:
        self.is_complete = True


def _feed(parser: HttpRequestParser, data: bytes) -> bool:
    """Parse more of a request, and return whether it is valid HTTP."""
    try:
        parser.feed_data(data)
    except HttpParserUpgrade:
        pass  # an offer of another protocol, such as Java's of HTTP/2, which we may ignore
    except HttpParserError:
        return False
    return True


def _is_valid_so_far(data: bytes) -> bool:
    return _feed(HttpRequestParser(None), data)


@lru_cache(maxsize=4096)
def _parse_line(line: bytes) -> Target | None:
    parts = line.split(b" ")
    if len(parts) != 3 or parts[2] not in _KEEP_ALIVE or not _is_valid_so_far(line + b"\r\n"):
        return None
    return parse_target(parts[0], parts[1])


@lru_cache(maxsize=256)
def _parse_headers(from_version: bytes) -> _Headers | None:
    """Parse a request's head from its version on, as in `HTTP/1.1` and the lines after that."""
    parser = HttpRequestParser(None)
    # llhttp forgets whether to keep alive as the request ends, so it is asked before the last byte.
    if not _feed(parser, b"POST / " + from_version[:-1]):
        return None
    connection = _KEEP_ALIVE[from_version[:_VERSION_BYTES]] if parser.should_keep_alive() else CLOSE
    if not _feed(parser, b"\n"):
        return None
    fields = dict(reversed(_FIELD.findall(from_version.lower())))  # the first of a name counts
    content_type, length = fields.get(b"content-type", b""), fields.get(b"content-length", b"0")
    coding = fields.get(b"transfer-encoding")
    if len(content_type + length) > MAX_LINE_BYTES or int(length) > MAX_BODY_BYTES:
        return None
    if coding is not None and coding.strip() != b"chunked":
        return None
    expects_continue = fields.get(b"expect", b"").strip() == b"100-continue"
    return _Headers(content_type, None if coding else int(length), expects_continue, connection)


def _read_chunks(data: bytes, start: int) -> tuple[bytes, int] | NoRequest:
    """The chunked body that begins at `start`, and where it ends."""
    parser = HttpRequestParser(body := _Body())
    parser.feed_data(_CHUNKED_HEAD)
    while start < len(data) and not body.is_complete:
        # llhttp does not tell where a body ends, so it is stopped wherever one could.
        blank_line = data.find(_BLANK_LINE, start - 2)
        end = len(data) if blank_line < 0 else blank_line + len(_BLANK_LINE)
        if end > MAX_REQUEST_BYTES or not _feed(parser, data[start:end]):
            return NoRequest.FOR_FASTAPI
        if len(body.data) > MAX_BODY_BYTES:
            return NoRequest.FOR_FASTAPI
        start = end
    return (bytes(body.data), start) if body.is_complete else NoRequest.INCOMPLETE
