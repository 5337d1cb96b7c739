"""A game in play on the server, and the commands that a player sends to it."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime

from sweep_arcade.match import CADENCE_MS, Match
from sweep_arcade.record import Action, Event, GameResult, Move, Side
from sweep_arcade.refusals import Invalid, NotAllowed
from sweep_core.game.geometry import Cell
from sweep_core.game.position import FLAGGED

START_WITHIN_S = 120
ABSENT_AFTER_S = 30


@dataclass(eq=False)
class LiveGame:
    """A match in play, with its secret seeds, its wall-clock times and its unsaved changes."""

    number: int
    player_id: int
    match: Match
    seeds: tuple[str, ...]
    plan: list[Move] = field(default_factory=list)  # the opponent's moves, one a second
    started_at: float | None = None
    seal: str | None = None
    disclosed: bool = False  # the player has asked to see the mines, so there is no undo

    contact_at: float = 0.0
    unsaved: list[Event] = field(default_factory=list)
    unsaved_request: tuple[str, str] | None = None  # its id and its move
    has_unsaved: bool = False
    is_stale: bool = False  # a save failed, so this copy is ahead of the disk
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def id(self) -> str:
        return self.match.terms.game

    @property
    def can_undo(self) -> bool:
        return self.match.can_undo and not self.disclosed

    @property
    def needs_plan(self) -> bool:
        return self.match.is_race and self.started_at is None and not self.match.result

    def elapsed_ms(self, now: float) -> int:
        if self.started_at is None:
            return 0
        return max(int((now - self.started_at) * 1000), self.match.progress.at_ms)

    def play(self, action: Action, cell: Cell | None, now: float) -> None:
        self._log(Event(self.elapsed_ms(now), Side.PLAYER, action, cell))
        if self.started_at is None and self.match.progress.started:
            self.started_at = now

    def remember_request(self, request_id: str, move: str) -> None:
        self.unsaved_request, self.has_unsaved = (request_id, move), True

    def disclose(self) -> GameResult:
        if self.match.result is None:
            raise NotAllowed("the mines stay hidden until the game is over")
        self.has_unsaved |= not self.disclosed
        self.disclosed = True
        return self.match.result

    def mark_saved(self) -> None:
        self.unsaved, self.unsaved_request, self.has_unsaved = [], None, False

    def catch_up(self, now: float) -> None:
        """Log the events that fell due by `now`, each at the time it was due."""
        while self.match.is_race and not self.match.result and self.wait_s(now) <= 0:
            self._log(self._next_event())

    def wait_s(self, now: float) -> float:
        """Seconds until this race's next event, if the player does nothing."""
        if self.started_at is None:
            created_at = datetime.fromisoformat(self.match.terms.created_at).timestamp()
            return created_at + START_WITHIN_S - now
        return (self._next_event().at_ms - self.elapsed_ms(now)) / 1000

    def fast_forward(self) -> None:
        """Play the rest of a race in which the player has no more moves, without the waiting."""
        while not self.match.result:
            self._log(self._next_call())

    def resume(self, now: float) -> None:
        """Continue a race from its last event after a restart, leaving the outage off its clock."""
        if self.started_at is not None:
            at_ms = self.match.progress.at_ms
            self.started_at = now - at_ms / 1000
            self._log(Event(at_ms, Side.REFEREE, Action.RESUME))

    def _next_event(self) -> Event:
        if self.started_at is None:
            return Event(0, Side.REFEREE, Action.CALL_OFF)
        call, absent_ms = self._next_call(), self.elapsed_ms(self.contact_at + ABSENT_AFTER_S)
        if call.at_ms <= absent_ms:
            return call
        return Event(absent_ms, Side.REFEREE, Action.CALL_ABSENT)

    def _next_call(self) -> Event:
        at_ms, side = self.match.next_call()
        if side is Side.REFEREE:
            return Event(at_ms, side, Action.CALL_TIME)
        return Event(at_ms, side, *self.plan[at_ms // CADENCE_MS - 1])

    def _log(self, event: Event) -> None:
        if self.match.apply(event) is not None:
            self.unsaved.append(event)
            self.has_unsaved = True


@dataclass(frozen=True)
class Command:
    """A move as the player requested it."""

    action: Action
    row: int | None = None
    col: int | None = None
    flagged: bool | None = None
    request_id: str | None = None
    revision: int | None = None

    @property
    def move(self) -> str:
        return f"{self.action} {self.row} {self.col} {self.flagged}"

    def repeats(self, earlier_move: str | None) -> bool:
        """Whether this is a retry of `earlier_move`, the move stored under its request id."""
        if earlier_move not in (None, self.move):
            raise NotAllowed("that request id was used for another move")
        return earlier_move is not None

    def checked_cell(self, game: LiveGame) -> Cell | None:
        """The move's cell, if it has one. Raises if the move no longer fits the game."""
        match, revision = game.match, game.match.progress.revision
        if self.revision not in (None, revision):
            raise NotAllowed(f"revision {self.revision} is stale; the board is at {revision}")
        if self.action is Action.UNDO and game.disclosed and not match.is_race:
            raise NotAllowed("there is no undo once the mines have been shown")
        if self.row is None or self.col is None:
            return None
        if not match.shape.contains(self.col, self.row):
            raise Invalid(
                f"row {self.row}, col {self.col} is off the board: rows are 0 to "
                f"{match.shape.height - 1} and cols 0 to {match.shape.width - 1}"
            )
        cell = match.shape.cell(self.col, self.row)
        if self.flagged == (match.player.game.view[cell] == FLAGGED):
            raise NotAllowed(f"that cell {'already has a' if self.flagged else 'has no'} flag")
        return cell
