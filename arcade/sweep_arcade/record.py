"""What is written down about a game: its terms, its events and its result."""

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


class Outcome(StrEnum):
    """From the player's side."""

    WON = "won"
    LOST = "lost"
    DRAWN = "drawn"
    VOID = "void"


class Terms(Struct, frozen=True, forbid_unknown_fields=True):
    """Fixed before the first click. There is a commitment for each board, the player's first."""

    game: str
    player: str
    created_at: str
    board: str
    opponent: Level | None
    commitments: tuple[str, ...]


class Event(Struct, frozen=True, forbid_unknown_fields=True):
    """`at_ms` is the server's clock, counted from the first reveal."""

    at_ms: int
    side: Side
    action: Action
    cell: Cell | None = None


class Result(Struct, frozen=True, forbid_unknown_fields=True):
    """`unranked` is why the game does not count, or None if it does."""

    outcome: Outcome
    reason: str
    duration_ms: int
    unranked: str | None
