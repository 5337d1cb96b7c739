"""Reads a game request's target and body for the shortcut, by the types that the routes use.

Nothing is refused here. Whatever does not validate gives None, and FastAPI then says why. The
parts of a request are cached, since a client names the same board and spaces again and again.
"""

from email.message import Message
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, unquote_plus

import msgspec
from httptools import HttpParserInvalidURLError, parse_url
from pydantic import TypeAdapter

from sweep_core.wire import MOVES, QUESTIONS, Endpoint
from sweep_server.contest.models import BoardId, Coordinate, Space, Ticket, named_space

# The endpoint, the board's id or ticket, x and y.
GameRequest = tuple[Endpoint, str, int, int]
# The same as far as the request line tells, which need not name the space.
Target = tuple[Endpoint, str, int | None, int | None]

_ENDPOINTS = {(endpoint.method.encode(), endpoint.path): endpoint for endpoint in Endpoint}
_TYPES = {"board_id": BoardId, "ticket": Ticket, "x": Coordinate, "y": Coordinate}
_VALIDATORS = {name: TypeAdapter[Any](kind).validate_python for name, kind in _TYPES.items()}
_INVALID = object()
_ON_A_SPACE = MOVES | QUESTIONS
_ON_A_BOARD = _ON_A_SPACE | {Endpoint.CHECK}


def parse_target(method: bytes, url: bytes) -> Target | None:
    """What a request line asks of the game, or None if it is no valid request of the game's."""
    try:
        parts = parse_url(url)
    except HttpParserInvalidURLError:
        return None
    endpoint = _endpoint_at(method, parts.path or b"")
    if endpoint is None:
        return None
    query = {}
    for pair in (parts.query or b"").split(b"&"):
        spelt, _, text = pair.partition(b"=")
        if name := _known_name(spelt):
            query[name] = _value(name, text)
    x, y = (query.get("x"), query.get("y")) if endpoint in QUESTIONS else (None, None)
    if endpoint in _ON_A_BOARD:
        key = query.get("board_id", _INVALID)
    else:
        key = query.get("ticket", "") if endpoint is Endpoint.BOARD else ""
    return None if _INVALID in (key, x, y) else (endpoint, key, x, y)


def with_body(target: Target, content_type: bytes, body: bytes) -> GameRequest | None:
    """Complete a request with its body. None if it lacks the space that its endpoint needs."""
    endpoint, key, x, y = target
    if endpoint not in _ON_A_SPACE:
        return endpoint, key, 0, 0
    in_body = _space_in(content_type, body) if body else None
    if body and not in_body:
        return None
    space = named_space(in_body, x, y)
    return space and (endpoint, key, space[0], space[1])


@lru_cache(maxsize=64)
def _endpoint_at(method: bytes, path: bytes) -> Endpoint | None:
    return _ENDPOINTS.get((method, unquote(path)))


@lru_cache(maxsize=64)
def _known_name(spelt: bytes) -> str | None:
    return name if (name := unquote(spelt)) in _VALIDATORS else None


@lru_cache(maxsize=4096)
def _value(name: str, text: bytes) -> Any:
    try:
        value = _VALIDATORS[name](unquote_plus(text.decode("latin-1")))
    except ValueError:
        return _INVALID
    return value if isinstance(value, int) else str(value)


@lru_cache(maxsize=4096)
def _space_in(content_type: bytes, body: bytes) -> tuple[int, int] | None:
    if not _is_json(content_type):
        return None
    try:
        space = Space.model_validate(msgspec.json.decode(body))
    except (ValueError, RecursionError):
        return None
    return space.x, space.y


@lru_cache(maxsize=64)
def _is_json(content_type: bytes) -> bool:
    """Whether FastAPI would read a body of this type as JSON."""
    header = Message()
    header["content-type"] = content_type.strip().decode("latin-1")
    main, _, sub = header.get_content_type().partition("/")
    return main == "application" and (sub == "json" or sub.endswith("+json"))
