"""Starting, playing and watching games."""

from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Depends
from fastapi.sse import EventSourceResponse

from sweep_arcade.live_game import Command
from sweep_arcade.record import Action
from sweep_arcade.routes.inputs import Arcade, Caller, CellMove, FlagMove, MoveGuard, NewGame
from sweep_arcade.state import GameState
from sweep_core.game.position import COVERED, FLAGGED

OPEN_GAMES_LISTED = 50

router = APIRouter(prefix="/api/games", tags=["games"])


@router.post("")
async def new_game(game: NewGame, arcade: Arcade, player: Caller) -> GameState:
    shape = game.shape()
    arcade.new_games.spend(player.id)
    return arcade.games.create(player, shape, game.opponent)


@router.get("")
async def unfinished_games(arcade: Arcade, player: Caller) -> list[dict[str, Any]]:
    """The player's 50 newest unfinished games."""
    return [
        {
            "id": terms.game,
            "board": terms.board,
            "opponent": terms.opponent,
            "created_at": terms.created_at,
            "started": started,
        }
        for terms, started in arcade.games.store.open_games(player.id, OPEN_GAMES_LISTED)
    ]


@router.get("/{game_id}")
async def game_state(game_id: str, arcade: Arcade, player: Caller) -> GameState:
    return await arcade.games.get(player, game_id)


@router.post("/{game_id}/reveal")
async def reveal(game_id: str, move: CellMove, arcade: Arcade, player: Caller) -> GameState:
    return await arcade.games.play(player, game_id, Command(Action.REVEAL, **dict(move)))


@router.post("/{game_id}/flag")
async def flag(game_id: str, move: FlagMove, arcade: Arcade, player: Caller) -> GameState:
    return await arcade.games.play(player, game_id, Command(Action.FLAG, **dict(move)))


@router.post("/{game_id}/chord")
async def chord(game_id: str, move: CellMove, arcade: Arcade, player: Caller) -> GameState:
    """Reveal around a number that has as many flags beside it."""
    return await arcade.games.play(player, game_id, Command(Action.CHORD, **dict(move)))


@router.post("/{game_id}/undo")
async def undo(
    game_id: str, arcade: Arcade, player: Caller, guard: MoveGuard | None = None
) -> GameState:
    """Take back the last move of a classic game, even a fatal one. Unranks the game."""
    return await arcade.games.play(player, game_id, Command(Action.UNDO, **dict(guard or ())))


@router.post("/{game_id}/risk")
async def risk(game_id: str, arcade: Arcade, player: Caller) -> dict[str, Any]:
    """Each covered cell's chance of being a mine, in a classic game. Unranks the game."""
    position, state = await arcade.games.position_for_hint(player, game_id)
    if sum(map(position.cells.count, (COVERED, FLAGGED))) == position.shape.cells:
        overlay = {"exact": True, "risk": [[0.0] * state.cols] * state.rows}  # a first click
    else:
        overlay = await arcade.analysis_solver.run("sweep_arcade.analytics.risk:overlay", position)
    return {"revision": state.revision, **overlay}


@router.post("/{game_id}/resign")
async def resign(game_id: str, arcade: Arcade, player: Caller) -> GameState:
    return await arcade.games.play(player, game_id, Command(Action.RESIGN))


@router.post("/{game_id}/skip")
async def skip_to_end(game_id: str, arcade: Arcade, player: Caller) -> GameState:
    """Have the opponent finish at once, after hitting a mine in a race."""
    return await arcade.games.skip_to_end(player, game_id)


@router.post("/{game_id}/show-mines")
async def show_mines(game_id: str, arcade: Arcade, player: Caller) -> GameState:
    """Show the layout and give up the undo, after hitting a mine in a classic game."""
    return await arcade.games.disclose(player, game_id)


# The dependency refuses another player while a status can still be sent.
@router.get(
    "/{game_id}/live", response_class=EventSourceResponse, dependencies=[Depends(game_state)]
)
async def live(game_id: str, arcade: Arcade, player: Caller) -> AsyncIterator[GameState]:
    """Server-sent events: this game's states, and the first state of any game the player starts."""
    async for state in arcade.games.watch(player, game_id):
        yield state
