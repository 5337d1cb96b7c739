"""Reads HTTP replies, one at a time. llhttp does the parsing."""

import re

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

# Of a body that is kept. One that is not may be of any size.
MAX_BODY_BYTES = 2**20
_MAX_HEAD_BYTES = 2**16
_INTERIM = re.compile(rb"(?s)\A(HTTP/1\.. 1.*?\r\n\r\n)+")
_STATES_ITS_LENGTH = re.compile(rb"(?i)\r\n(content-length:|transfer-encoding:[^\r]*chunked)")


class ReplyReader:
    """Once `feed` has returned true, its attributes describe the reply.

    Attributes:
        head: The reply's first bytes, with its headers among them.
        chunks: Those of its body; none unless it `keeps_bodies`.
        stays_open: Whether the connection can carry another request.
        is_reusable: Whether this reader can take another reply, once its attributes are emptied.
    """

    __slots__ = ("_parser", "chunks", "head", "is_reusable", "on_body", "status", "stays_open")

    def __init__(self, keeps_bodies: bool) -> None:
        self.status, self.head, self.chunks = 0, b"", list[bytes]()
        self.stays_open = self.is_reusable = False
        self.on_body = self.chunks.append if keeps_bodies else None  # the parser looks for it
        self._parser = HttpResponseParser(self)

    def feed(self, data: bytes, request: bytes) -> bool:
        """Take what was received, which is nothing at a close. Failures raise `ConnectionError`."""
        if len(self.head) < _MAX_HEAD_BYTES:
            self.head += data
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            raise ConnectionError("the reply is not HTTP") from None
        return self.status > 0 or self._has_ended_unseen(request, is_closed=not data)

    def on_message_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:  # the real reply follows a 1xx
            self.status = status
            self.stays_open = self.is_reusable = self._parser.should_keep_alive()

    def _has_ended_unseen(self, request: bytes, is_closed: bool) -> bool:
        """End the replies whose end the parser cannot see, and refuse one that cannot end well."""
        if sum(map(len, self.chunks)) > MAX_BODY_BYTES:
            raise ConnectionError("the reply is too long")
        if request.startswith(b"HEAD ") and self.head.endswith(b"\r\n\r\n"):
            self.on_message_complete()
        elif is_closed:
            headers, has_headers, _ = _INTERIM.sub(b"", self.head).partition(b"\r\n\r\n")
            if has_headers and not _STATES_ITS_LENGTH.search(headers):
                self.on_message_complete()
            if not self.status:
                when = "during" if self.head else "before"
                raise ConnectionResetError(f"the connection was closed {when} the reply")
        self.is_reusable = False
        return self.status > 0
