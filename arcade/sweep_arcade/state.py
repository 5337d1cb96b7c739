"""A game as its player may see it. No other part of an unfinished game leaves the server."""

from typing import Literal

from pydantic import BaseModel, Field

from sweep_arcade.board import Board
from sweep_arcade.live_game import LiveGame
from sweep_arcade.record import GameOutcome, Level, Side
from sweep_core.game.position import FLAGGED


class BoardState(BaseModel):
    board: list[str] = Field(description="A string a row: # covered, F flag, * exploded, digits.")
    flags: int
    safe_left: int
    exploded: bool
    mine_cells: list[tuple[int, int]] | None = Field(
        description="Each mine's row and column, once the game is over and cannot be undone."
    )


class OpponentState(BoardState):
    level: Level


class GameState(BoardState):
    id: str
    rows: int
    cols: int
    mines: int
    status: Literal["ready", "playing"] | GameOutcome
    reason: str | None = Field(description="Why the game ended.")
    revision: int = Field(description="Counts the changes to the player's own board.")
    events: int = Field(description="Counts all events; of two states, the later has more.")
    elapsed_ms: int
    ranked: bool
    unranked: str | None = Field(description="Why the game does not count.")
    can_undo: bool
    commitments: tuple[str, ...]
    seal: str | None
    opponent: OpponentState | None


def state_of(game: LiveGame, now: float) -> GameState:
    match = game.match
    progress, result, level = match.progress, match.result, match.terms.opponent
    show_mines = result is not None and not game.can_undo
    opponent = None
    if level:
        board = _board_state(match.boards[Side.OPPONENT], show_mines)
        opponent = OpponentState(level=level, **dict(board))
    return GameState(
        id=game.id,
        rows=match.shape.height,
        cols=match.shape.width,
        mines=match.shape.mines,
        status=result.outcome if result else "playing" if progress.started else "ready",
        reason=result.reason if result else None,
        revision=progress.revision,
        events=progress.events,
        elapsed_ms=result.duration_ms if result else game.elapsed_ms(now),
        ranked=progress.unranked is None,
        unranked=progress.unranked,
        can_undo=game.can_undo,
        commitments=match.terms.commitments,
        seal=game.seal,
        opponent=opponent,
        **dict(_board_state(match.player, show_mines)),
    )


def _board_state(board: Board, show_mines: bool) -> BoardState:
    layout = board.layout if show_mines else None
    return BoardState(
        board=board.position().rows(),
        flags=board.game.view.count(FLAGGED),
        safe_left=board.game.safe_left,
        exploded=board.game.lost,
        mine_cells=[divmod(mine, board.shape.width) for mine in layout.mines] if layout else None,
    )
