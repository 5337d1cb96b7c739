"""The contest's endpoints, as the server and all its clients name them."""

from enum import StrEnum


class Endpoint(StrEnum):
    BOARD = "board"
    HIT = "hit"
    FLAG = "flag"
    CHECK = "check"
    SCORE = "score"
    IS_SPACE_BLANK = "is_space_blank"
    GET_SPACE_VALUE = "get_space_value"
    IS_SPACE_A_MINE = "is_space_a_mine"

    @property
    def method(self) -> str:
        return "GET" if self in QUESTIONS or self is Endpoint.SCORE else "POST"

    @property
    def path(self) -> str:
        return f"/{self}"


MOVES = frozenset({Endpoint.HIT, Endpoint.FLAG})
QUESTIONS = frozenset({Endpoint.IS_SPACE_BLANK, Endpoint.GET_SPACE_VALUE, Endpoint.IS_SPACE_A_MINE})


class RefusalReason(StrEnum):
    """How the `detail` begins in each 400 that our server may give to a well-formed request."""

    TOO_MANY_BOARDS = "too many outstanding boards"
    UNKNOWN_BOARD = "unknown board"
    ALREADY_HIT = "the space is already hit"


class FailureReason(StrEnum):
    """How the `detail` begins where our server fails a request by its settings, unapplied."""

    INJECTED = "injected error"  # a 500
    QUEUE_FULL = "the queue is full"  # a 429
