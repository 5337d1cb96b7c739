"""The parameters and bodies of requests and replies, from which the OpenAPI document is made."""

from typing import Annotated, Literal, NotRequired
from uuid import UUID

from pydantic import BaseModel, StringConstraints
from typing_extensions import TypedDict

SpaceType = Literal["BLANK", "VALUE", "MINE"]

MAX_BODY_BYTES = 1024
GROUP_LENGTH = 16

# The routes and the shortcut both validate a query by these.
BoardId = UUID
Coordinate = int
Ticket = Annotated[str, StringConstraints(pattern=f"^[0-9a-z-]{{{GROUP_LENGTH},64}}$")]
TicketGroup = Annotated[str, StringConstraints(pattern=f"^[0-9a-z-]{{{GROUP_LENGTH}}}$")]


class Space(BaseModel):
    """A space: `x` runs over the board's length and `y` over its height, both from 0."""

    x: Coordinate
    y: Coordinate


def named_space(
    in_body: tuple[int, int] | None, x: int | None, y: int | None
) -> tuple[int, int] | None:
    """The space that a body and a query name, or None if they name none or disagree."""
    if in_body is None:
        return None if x is None or y is None else (x, y)
    return in_body if x in (None, in_body[0]) and y in (None, in_body[1]) else None


class BoardSettings(TypedDict):
    length: int
    height: int
    mines: int


class NewBoard(TypedDict):
    id: str
    spaces: None
    settings: BoardSettings


class BoardIds(TypedDict):
    ids: list[str]


class HitSpace(TypedDict):
    """A revealed space. `value` counts the mines in its 3x3 block, itself included."""

    x: int
    y: int
    value: int
    type: SpaceType
    hit: Literal[True]
    flagged: Literal[False]


class FlaggedSpace(TypedDict):
    x: int
    y: int
    value: None
    type: None
    hit: None
    flagged: bool


class Score(TypedDict):
    """The running total, truncated toward zero."""

    score: int


class BoardPoints(TypedDict):
    points: float
    won: float
    lost: float
    perfect: bool


class CheckedBoard(Score):
    """The running total, and what this board added to it."""

    board: BoardPoints


class YesOrNo(TypedDict):
    answer: bool


class Value(TypedDict):
    answer: int


class Problem(TypedDict):
    detail: str


class Health(TypedDict):
    status: Literal["ok"]


class SettingsChange(TypedDict):
    """Variables that take new values at `time_s`: at once, or gradually `over_s` from then."""

    time_s: float
    variables: dict[str, str]
    over_s: float
    label: str


class PublicSettings(TypedDict):
    """This server's variables, apart from the seed, and the connections it has room for.

    `clock_s` is the seconds since the first game request. By it are timed the `changes` that have
    begun, scheduled or not, and the whole `schedule`.
    """

    variables: dict[str, str]
    max_connections: int
    clock_s: float | None
    changes: list[SettingsChange]
    schedule: list[SettingsChange]


class TicketStats(TypedDict):
    """Exact totals of the checked boards that were dealt under one group of tickets."""

    score: float
    checked: int
    perfect: int


class ServerStats(TypedDict):
    """Exact totals since this process started. `instance` changes when it restarts.

    `queued_s` is an estimate: the seconds that game requests have lain unread, all added up.
    `through_fastapi` counts the valid game requests that did not take the shortcut.
    `revision` rises whenever the settings change.
    """

    score: float
    outstanding: int
    checked: int
    perfect: int
    dropped: int
    requests: int
    through_fastapi: int
    cpu_s: float
    queued_s: float | None
    instance: str
    revision: int
    ticket: NotRequired[TicketStats]
