"""Errors that refuse a request. Each has an HTTP status and a message fit for a player."""

from http import HTTPStatus
from typing import ClassVar


class Refusal(Exception):
    status: ClassVar[HTTPStatus]

    def __init__(self, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.headers = headers


class Unauthorised(Refusal):
    status = HTTPStatus.UNAUTHORIZED


class NotFound(Refusal):
    status = HTTPStatus.NOT_FOUND


class NotAllowed(Refusal):
    """The rules, or the game's current state, forbid the request."""

    status = HTTPStatus.CONFLICT


class Invalid(Refusal):
    status = HTTPStatus.UNPROCESSABLE_ENTITY


class RateLimited(Refusal):
    status = HTTPStatus.TOO_MANY_REQUESTS


class Unavailable(Refusal):
    status = HTTPStatus.SERVICE_UNAVAILABLE
