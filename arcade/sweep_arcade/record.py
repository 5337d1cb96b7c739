"""The stored record of a game: its parameters, its events and its result."""

from enum import StrEnum

from msgspec import Struct

from sweep_core.game.geometry import Cell


class Level(StrEnum):
    """An opponent, named for the solver policy that it plays."""

    RANDOM = "random"
    RULES = "rules"
    SAFEST = "safest"
    BEST = "best"


class Side(StrEnum):
    PLAYER = "player"
    OPPONENT = "opponent"
    REFEREE = "referee"


class Action(StrEnum):
    REVEAL = "reveal"
    FLAG = "flag"
    CHORD = "chord"

    UNDO = "undo"
    HINT = "hint"
    RESIGN = "resign"

    CALL_OFF = "call_off"
    CALL_ABSENT = "call_absent"
    CALL_TIME = "call_time"
    RESUME = "resume"


CELL_ACTIONS = (Action.REVEAL, Action.FLAG, Action.CHORD)
Move = tuple[Action, Cell]


class GameOutcome(StrEnum):
    """How a game ended, from the player's side."""

    WON = "won"
    LOST = "lost"
    DRAWN = "drawn"
    VOID = "void"


class GameParams(Struct, frozen=True, forbid_unknown_fields=True):
    """What is fixed before the first click, with a commitment for each board, the player's first.

    Stored and published under the key `terms`.
    """

    game: str
    player: str
    created_at: str
    board: str
    opponent: Level | None
    commitments: tuple[str, ...]


class Event(Struct, frozen=True, forbid_unknown_fields=True):
    """One entry of a game's log. `at_ms` is the server's time since the first reveal."""

    at_ms: int
    side: Side
    action: Action
    cell: Cell | None = None


class GameResult(Struct, frozen=True, forbid_unknown_fields=True):
    """How and when a game ended. `unranked` is why it does not count, or None if it does."""

    outcome: GameOutcome
    reason: str
    duration_ms: int
    unranked: str | None
