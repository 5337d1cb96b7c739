"""Ways to say no. Each knows its HTTP status, and its message is fit to show to a player."""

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
    """The rules, or the state that the game is in, forbid it."""

    status = HTTPStatus.CONFLICT


class Invalid(Refusal):
    status = HTTPStatus.UNPROCESSABLE_ENTITY


class TooFast(Refusal):
    status = HTTPStatus.TOO_MANY_REQUESTS


class Unavailable(Refusal):
    status = HTTPStatus.SERVICE_UNAVAILABLE
