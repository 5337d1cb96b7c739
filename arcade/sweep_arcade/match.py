"""The rules of a classic game or a race. Events carry their time, so a match has no clock.

The live server and `replay verify` both go through `Match.apply`, so they cannot disagree.
"""

from collections.abc import Sequence

from msgspec import Struct

from sweep_arcade.board import Board, BoardSnapshot
from sweep_arcade.record import (
    CELL_ACTIONS,
    Action,
    Event,
    GameOutcome,
    GameParams,
    GameResult,
    Side,
)
from sweep_arcade.refusals import NotAllowed
from sweep_core.errors import InputError
from sweep_core.game.geometry import BEGINNER, EXPERT, INTERMEDIATE, Cell, Shape, parse_shape

MAX_SIDE = 200
RACE_SHAPES = (BEGINNER, INTERMEDIATE, EXPERT)

CADENCE_MS = 1000
TIE_SLOT_MS = 100
RACE_LIMIT_MS = 15 * 60 * 1000
MAX_RACE_EVENTS = 2000
# Ten times the largest board. It bounds the log, and the work of playing the log again.
MAX_CELL_CHANGES = 10 * MAX_SIDE**2

_CLASSIC_ACTIONS = {Side.PLAYER: {*CELL_ACTIONS, Action.UNDO, Action.HINT, Action.RESIGN}}
_RACE_ACTIONS = {
    Side.PLAYER: {*CELL_ACTIONS, Action.RESIGN},
    Side.OPPONENT: {*CELL_ACTIONS},
    Side.REFEREE: {Action.CALL_OFF, Action.CALL_ABSENT, Action.CALL_TIME, Action.RESUME},
}
_BEFORE_A_RACE = {Action.REVEAL, Action.RESIGN, Action.CALL_OFF}


def check_shape(shape: Shape, is_race: bool) -> None:
    if max(shape.width, shape.height) > MAX_SIDE:
        raise InputError(f"a board's sides are 1 to {MAX_SIDE} cells")
    if shape.mines == shape.cells:
        raise InputError(f"the first click is safe, so at most {shape.cells - 1} mines fit")
    if is_race and shape not in RACE_SHAPES:
        raise InputError("races are run on the beginner, intermediate and expert boards")


class MatchProgress(Struct):
    """All that a match remembers besides its boards."""

    events: int = 0
    cell_changes: int = 0
    revision: int = 0  # of the player's board alone: the opponent never makes a move stale
    started: bool = False
    at_ms: int = 0
    opponent_at_ms: int = 0
    unranked: str | None = None
    result: GameResult | None = None


class MatchSnapshot(Struct):
    progress: MatchProgress
    boards: list[BoardSnapshot]


class Match:
    def __init__(
        self, terms: GameParams, seeds: Sequence[str], saved: MatchSnapshot | None = None
    ) -> None:
        self.terms = terms
        self.shape = parse_shape(terms.board)
        self.is_race = terms.opponent is not None
        check_shape(self.shape, self.is_race)
        self.progress = saved.progress if saved else MatchProgress()
        self.boards = {
            side: Board(self.shape, seed, saved.boards[index] if saved else None)
            for index, (side, seed) in enumerate(zip(Side, seeds, strict=False))
        }
        self.player = self.boards[Side.PLAYER]

    def snapshot(self) -> MatchSnapshot:
        return MatchSnapshot(self.progress, [board.snapshot() for board in self.boards.values()])

    @property
    def result(self) -> GameResult | None:
        return self.progress.result

    @property
    def can_undo(self) -> bool:
        may_go_on = self.result is None or self.result.reason == "mine"
        return not self.is_race and self.player.has_moves and may_go_on

    def next_call(self) -> tuple[int, Side]:
        """When a running race next needs the opponent to move, or the referee to call time."""
        opponent, moved_at_ms = self.boards[Side.OPPONENT].game, self.progress.opponent_at_ms
        if opponent.won:  # the player has the rest of that slot to draw level
            return moved_at_ms + TIE_SLOT_MS, Side.REFEREE
        if opponent.lost or moved_at_ms + CADENCE_MS >= RACE_LIMIT_MS:
            return RACE_LIMIT_MS, Side.REFEREE
        return moved_at_ms + CADENCE_MS, Side.OPPONENT

    def apply(self, event: Event) -> list[Cell] | None:
        """Apply an event and return the changed cells, or None for a no-op that is not logged."""
        self._check_allowed(event)
        self._check_time(event)
        progress, changed = self.progress, []
        if event.cell is not None:
            if not (changed := self._play(event, event.cell)):
                return None
        elif event.action is Action.UNDO:
            changed = self.player.undo()
            progress.unranked = progress.unranked or "undo was used"
        elif event.action is Action.HINT:
            if progress.unranked:
                return None
            progress.unranked = "the risk overlay was used"
        elif event.action is Action.RESUME:
            progress.unranked = progress.unranked or "the server restarted during the race"
        progress.events += 1
        progress.cell_changes += len(changed)
        progress.revision += bool(changed) and event.side is Side.PLAYER
        progress.at_ms = event.at_ms
        progress.result = self._result_after(event)
        return changed

    def _check_allowed(self, event: Event) -> None:
        action, cell = event.action, event.cell
        if action not in (_RACE_ACTIONS if self.is_race else _CLASSIC_ACTIONS).get(event.side, ()):
            raise NotAllowed(f"a {'race' if self.is_race else 'classic game'} has no {action}")
        is_on_board = cell is None or 0 <= cell < self.shape.cells
        if (action in CELL_ACTIONS) != (cell is not None) or not is_on_board:
            raise NotAllowed(f"{action} cannot be played on cell {cell}")
        if action is Action.UNDO:
            if not self.can_undo:
                raise NotAllowed("there is nothing to undo")
        elif self.result:
            raise NotAllowed("the game is over")
        elif cell is not None and self.boards[event.side].game.lost:
            raise NotAllowed("this board has hit a mine")
        if self.is_race and not self.progress.started:
            if event.side is Side.OPPONENT or action not in _BEFORE_A_RACE:
                raise NotAllowed("a race starts with the player's first reveal")
        elif action is Action.CALL_OFF:
            raise NotAllowed("the race has started")

    def _check_time(self, event: Event) -> None:
        if not self.progress.started:
            is_timely = event.at_ms == 0
        elif not self.is_race:
            is_timely = event.at_ms >= self.progress.at_ms
        elif event.side is Side.OPPONENT or event.action is Action.CALL_TIME:
            is_timely = (event.at_ms, event.side) == self.next_call()
        else:
            is_timely = self.progress.at_ms <= event.at_ms < self.next_call()[0]
        if not is_timely:
            raise NotAllowed(f"the {event.side} cannot {event.action} at {event.at_ms} ms")

    def _play(self, event: Event, cell: Cell) -> list[Cell]:
        changed = self.boards[event.side].play(event.action, cell)
        if event.side is Side.OPPONENT and changed:
            self.progress.opponent_at_ms = event.at_ms
        if not self.progress.started and self.player.opening is not None:
            self.progress.started = True
            if self.is_race:
                self.boards[Side.OPPONENT].play(Action.REVEAL, cell)
            if any(board.game.won for board in self.boards.values()):
                self.progress.unranked = "the first click cleared a board"
        return changed

    def _result_after(self, event: Event) -> GameResult | None:
        progress = self.progress
        is_given_up = event.action in (Action.RESIGN, Action.CALL_OFF)
        if is_given_up and progress.started:
            verdict = GameOutcome.LOST, "resigned"
        elif is_given_up:
            verdict = GameOutcome.VOID, "unplayed"
        elif decided := self._race_verdict(event) if self.is_race else self._classic_verdict():
            verdict = decided
        elif progress.cell_changes >= MAX_CELL_CHANGES or (
            self.is_race and progress.events >= MAX_RACE_EVENTS
        ):
            verdict = GameOutcome.VOID, "too_many_moves"
        else:
            return None
        if verdict[0] is GameOutcome.VOID:
            progress.unranked = "the game is void"
        return GameResult(*verdict, event.at_ms, progress.unranked)

    def _classic_verdict(self) -> tuple[GameOutcome, str] | None:
        if self.player.game.lost:
            return GameOutcome.LOST, "mine"
        return (GameOutcome.WON, "cleared") if self.player.game.won else None

    def _race_verdict(self, event: Event) -> tuple[GameOutcome, str] | None:
        player, opponent = self.player.game, self.boards[Side.OPPONENT].game
        time_is_up = event.action is Action.CALL_TIME
        if player.won and opponent.won:
            return GameOutcome.DRAWN, "dead_heat"
        if player.won:
            return GameOutcome.WON, "cleared"
        if opponent.won and (player.lost or time_is_up):
            return GameOutcome.LOST, "outraced"
        if player.lost and opponent.lost:
            return GameOutcome.DRAWN, "both_exploded"
        if event.action is Action.CALL_ABSENT:
            return GameOutcome.LOST, "absent"
        return (GameOutcome.DRAWN, "time_limit") if time_is_up else None
