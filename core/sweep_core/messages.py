"""Encoding the contest's requests and decoding its replies. A malformed reply raises `Garbled`."""

import re
from functools import cache
from typing import Annotated, Literal
from uuid import UUID

from msgspec import Meta, Struct
from msgspec.json import Decoder

from sweep_core.game.geometry import Cell, Shape
from sweep_core.http import OPEN_ACCESS, HttpAccess, route_to
from sweep_core.wire import QUESTIONS, Endpoint, FailureReason, RefusalReason

# msgspec's errors and a bad UTF-8 byte's are all of this kind.
Garbled = ValueError

# Some servers report a mine's value one too high.
Value = Annotated[int, Meta(ge=0, le=10)]


class Dimensions(Struct):
    length: int
    height: int
    mines: int


class Dealt(Struct):
    id: UUID
    settings: Dimensions

    @property
    def shape(self) -> Shape:
        return Shape(self.settings.length, self.settings.height, self.settings.mines)


class Hit(Struct, gc=False):
    value: Value
    type: Literal["BLANK", "VALUE", "MINE"]


class Flagged(Struct, gc=False):
    flagged: bool


class Answered(Struct, gc=False):
    answer: bool | Value


class Breakdown(Struct):
    points: float
    perfect: bool
    won: float | None = None
    lost: float | None = None


class Scored(Struct):
    """A reply with the total score. Only a Sweepfarm server adds the checked `board`'s points."""

    score: float
    board: Breakdown | None = None


_FAILURE_REASONS: dict[int | None, FailureReason] = {
    500: FailureReason.INJECTED,
    429: FailureReason.QUEUE_FULL,
}

read_dealt = Decoder(Dealt).decode
read_hit = Decoder(Hit).decode
read_flagged = Decoder(Flagged).decode
read_answered = Decoder(Answered).decode
read_scored = Decoder(Scored).decode


def is_from_the_game(body: bytes) -> bool:
    """Whether a 400 or 503 is the game's own, which has a `detail`, and not a proxy's."""
    return body.lstrip().startswith(b"{") and b'"detail"' in body


def is_a_refusal(status: int | None, body: bytes, *, has_ops_api: bool) -> bool:
    """Whether the game's rules refused a request.

    A gateway's 400 may have a `detail` too, which can be told apart only from our own server's.
    """
    if status != 400 or not is_from_the_game(body):
        return False
    return not has_ops_api or any(each.encode() in body for each in RefusalReason)


def deliberate_failure(status: int | None, body: bytes) -> FailureReason | None:
    """Why our server failed a request, if its settings told it to."""
    reason = _FAILURE_REASONS.get(status)
    return reason if reason and reason.encode() in body else None


class Requests:
    """Encodes HTTP requests for one server.

    With `asks_in_query`, a question names its space in the query, as only our server allows. Many
    proxies refuse a GET that has a body.
    """

    def __init__(
        self, url: str, access: HttpAccess = OPEN_ACCESS, *, asks_in_query: bool = False
    ) -> None:
        *_, self._prefix, self._head = route_to(url, access)
        self._starts = {
            each: f"{each.method} {self._prefix}{each.path}?board_id=".encode() for each in Endpoint
        }
        self._middle = f" HTTP/1.1\r\n{self._head}".encode()
        self._in_query = QUESTIONS if asks_in_query else frozenset()

    def bare(self, method: str, target: str) -> bytes:
        length = "" if method == "GET" else "content-length: 0\r\n"
        return f"{method} {self._prefix}{target} HTTP/1.1\r\n{self._head}{length}\r\n".encode()

    def as_admin(self, method: str, target: str, token: str, json: bytes) -> bytes:
        """A request with a body and the admin token, which displaces the user's authorization."""
        head = re.sub(r"(?im)^authorization:.*\n", "", self._head)
        head += f"authorization: Bearer {token}\r\ncontent-type: application/json\r\n"
        start = f"{method} {self._prefix}{target} HTTP/1.1\r\n"
        return f"{start}{head}content-length: {len(json)}\r\n\r\n".encode() + json

    def on_space(self, endpoint: Endpoint, board_id: bytes, cell: Cell, width: int) -> bytes:
        query, body = _space(cell, width, endpoint in self._in_query)
        return b"".join((self._starts[endpoint], board_id, query, self._middle, body))


@cache
def _space(cell: Cell, width: int, is_in_query: bool) -> tuple[bytes, bytes]:
    """What names a space: the end of the query, and the end of the request."""
    x, y = cell % width, cell // width
    if is_in_query:
        return f"&x={x}&y={y}".encode(), b"\r\n"
    body = f'{{"x":{x},"y":{y}}}'
    return (
        b"",
        f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode(),
    )
