"""Encoding the contest's requests and decoding its replies. A malformed reply raises `Garbled`."""

from functools import cache
from typing import Annotated, Literal
from urllib.parse import urlsplit
from uuid import UUID

from msgspec import Meta, Struct
from msgspec.json import Decoder

from sweep_core.game.geometry import Cell, Shape
from sweep_core.wire import Endpoint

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


class Scored(Struct):
    """A reply with the total score. Only a Sweepfarm server adds the checked `board`'s points."""

    score: float
    board: Breakdown | None = None


read_dealt = Decoder(Dealt).decode
read_hit = Decoder(Hit).decode
read_flagged = Decoder(Flagged).decode
read_answered = Decoder(Answered).decode
read_scored = Decoder(Scored).decode


class Requests:
    """Encodes HTTP requests for one server."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._prefix, self._host = parts.path, parts.netloc
        self._heads = {
            each: f"{each.method} {parts.path}{each.path}?board_id=".encode() for each in Endpoint
        }
        self._tail = cache(self._encode_tail)

    def bare(self, method: str, target: str) -> bytes:
        head = f"{method} {self._prefix}{target} HTTP/1.1\r\nhost: {self._host}\r\n"
        return f"{head}content-length: 0\r\n\r\n".encode()

    def on_space(self, endpoint: Endpoint, board_id: bytes, cell: Cell, width: int) -> bytes:
        return self._heads[endpoint] + board_id + self._tail(cell, width)

    def _encode_tail(self, cell: Cell, width: int) -> bytes:
        body = f'{{"x":{cell % width},"y":{cell // width}}}'
        headers = f"content-type: application/json\r\ncontent-length: {len(body)}"
        return f" HTTP/1.1\r\nhost: {self._host}\r\n{headers}\r\n\r\n{body}".encode()
