"""A replay played again, one move at a time, with each move rated and its effect noted."""

from dataclasses import dataclass

from sweep_arcade.analytics.risk import Rater, Rating
from sweep_arcade.board import Board
from sweep_arcade.match import Match
from sweep_arcade.record import Action, Event, Side
from sweep_arcade.replays import Replay
from sweep_core.game.position import FLAGGED, Position

OPENING = "opening"


@dataclass
class Step:
    """One opening, reveal, flag, unflag, chord or undo, after which `cells` show `symbols`."""

    at_ms: int
    side: Side
    action: str
    row: int | None
    col: int | None
    opened: int
    exploded: bool
    revealed: int
    cells: list[int]
    symbols: str
    rating: Rating


def rate_steps(replay: Replay) -> tuple[Match, list[Step], dict[Side, Rater]]:
    match = Match(replay.terms, replay.seeds)
    raters = {side: Rater(board) for side, board in match.boards.items()}
    steps: list[Step] = []
    for event in replay.events:
        if event.cell is None and event.action is not Action.UNDO:
            match.apply(event)
            continue
        board, rater = match.boards[event.side], raters[event.side]
        action, rating, before = str(event.action), Rating(), board.revealed
        if board.opening is None and event.action is Action.REVEAL:
            action = OPENING
        elif board.opening is not None and event.cell is not None:
            rating = rater.rate(event.action, event.cell)
        if event.action is Action.FLAG and board.game.view[event.cell or 0] == FLAGGED:
            action = "unflag"
        cells = match.apply(event) or []
        rater.played(event.action)
        steps.append(_step(event, event.side, board, action, cells, before, rating))
        if action == OPENING and (opponent_board := match.boards.get(Side.OPPONENT)):
            cells = opponent_board.snapshot().moves[0][1]
            steps.append(_step(event, Side.OPPONENT, opponent_board, OPENING, cells, 0, Rating()))
    return match, steps, raters


def _step(
    event: Event,
    side: Side,
    board: Board,
    action: str,
    cells: list[int],
    before: int,
    rating: Rating,
) -> Step:
    row, col = (None, None) if event.cell is None else divmod(event.cell, board.shape.width)
    symbols = "".join(Position(board.shape, bytes(board.game.view[cell] for cell in cells)).rows())
    effect = board.revealed - before, board.game.lost, board.revealed, cells, symbols
    return Step(event.at_ms, side, action, row, col, *effect, rating)
