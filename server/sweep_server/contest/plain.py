"""Recognises a game request in its plainest form, which needs no further validation.

Nothing is refused here. Whatever is not recognised goes to uvicorn and FastAPI, untouched.
"""

import re
from functools import lru_cache

from sweep_core.wire import MOVES, QUESTIONS, Endpoint
from sweep_server.contest.models import TICKET

MAX_BYTES = 1024

# The endpoint, the board's id or ticket, x and y.
GameRequest = tuple[Endpoint, str, int, int]

_NUMBER = "(0|[1-9][0-9]{0,2})"
_UUID = "[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}"
_REQUEST_LINE = re.compile(
    r"([A-Z]+ /[a-z_]+)"
    rf"(?:\?board_id=({_UUID})(?:&x={_NUMBER}&y={_NUMBER})?|\?ticket=({TICKET}))?"
    r" HTTP/1\.1\r\n"
)
_HEADER = re.compile(r"([a-z0-9-]+): ?([ -~]*)")
_SPACE = re.compile(rf'\{{"x": ?{_NUMBER}, ?"y": ?{_NUMBER}\}}')
_ENDPOINTS = {f"{endpoint.method} {endpoint.path}": endpoint for endpoint in Endpoint}
_JSON = ("application/json", "application/json; charset=utf-8", "application/json;charset=utf-8")
_ON_A_SPACE = MOVES | QUESTIONS
_ON_NO_BOARD = frozenset({Endpoint.BOARD, Endpoint.SCORE})
_PROTOCOL_HEADERS = frozenset({"transfer-encoding", "expect", "upgrade", "proxy-connection"})


def recognise(data: bytes) -> GameRequest | None:
    """Parse `data` if it is exactly one whole plain request; otherwise return None."""
    if len(data) > MAX_BYTES or not (line := _REQUEST_LINE.match(text := data.decode("latin-1"))):
        return None
    route, board_id, x, y, ticket = line.groups()
    headers, blank_line, body = text[line.end() :].partition("\r\n\r\n")
    endpoint = _ENDPOINTS.get(route)
    if endpoint is None or not blank_line or _json_length(headers) != len(body):
        return None
    if (board_id is None) != (endpoint in _ON_NO_BOARD):
        return None
    if endpoint not in _ON_A_SPACE:
        return None if body else (endpoint, board_id or ticket or "", 0, 0)
    if x is not None:
        return None if body or endpoint in MOVES else (endpoint, board_id, int(x), int(y))
    space = _space_in(body)
    return space and (endpoint, board_id, space[0], space[1])


def is_head_awaiting_body(data: bytes) -> bool:
    """Whether `data` is a plain request's head. Many clients send the body in a second write."""
    if len(data) > MAX_BYTES or not (line := _REQUEST_LINE.match(text := data.decode("latin-1"))):
        return False
    headers, blank_line, body = text[line.end() :].partition("\r\n\r\n")
    is_on_a_space = _ENDPOINTS.get(line[1]) in _ON_A_SPACE
    return bool(is_on_a_space and blank_line and not body and _json_length(headers))


@lru_cache(maxsize=4096)  # a board has few spaces, and each is named again on every board
def _space_in(body: str) -> tuple[int, int] | None:
    space = _SPACE.fullmatch(body)
    return space and (int(space[1]), int(space[2]))


@lru_cache(maxsize=1024)  # a client sends the same few sets of headers all day
def _json_length(headers: str) -> int | None:
    """The body's length, or None unless these are ordinary headers for JSON or for no body."""
    fields: dict[str, str] = {}
    for line in headers.lower().split("\r\n"):
        header = _HEADER.fullmatch(line)
        if not header or header[1] in fields or header[1] in _PROTOCOL_HEADERS:
            return None
        fields[header[1]] = header[2]
    length = fields.get("content-length", "0")
    is_json = length == "0" or fields.get("content-type") in _JSON
    stays_open = fields.get("connection", "keep-alive") == "keep-alive"
    return int(length) if is_json and stays_open and re.fullmatch(_NUMBER, length) else None
