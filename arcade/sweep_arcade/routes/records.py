"""Routes for finished games: replays, reports, histories and leaderboards."""

from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Query, Response

from sweep_arcade import history, standings
from sweep_arcade.exports import to_csv
from sweep_arcade.routes.common import AppServices, CurrentPlayer, PageNumber, download
from sweep_arcade.routes.models import Opponent, Period
from sweep_core.game.geometry import parse_shape

GameFile = Literal["replay.json", "events.jsonl", "report.json", "actions.csv", "timeline.csv"]

router = APIRouter(prefix="/api", tags=["records"])


@router.get("/games/{game_id}/files/{name}")
async def game_file(
    game_id: str, name: GameFile, services: AppServices, player: CurrentPlayer
) -> Response:
    """Download a finished game's file. It gives the layout away, so undo is no longer allowed."""
    replay = await services.games.replay(player, game_id)
    if name == "replay.json":
        content = msgspec.json.format(msgspec.json.encode(replay), indent=1) + b"\n"
    elif name == "events.jsonl":
        content = msgspec.json.Encoder().encode_lines(replay.events)
    else:
        content = await services.analysis_solver.run(
            "sweep_arcade.analytics.report:export", replay, name
        )
    return download(f"{replay.terms.game}-{name}", content)


@router.get("/leaderboard")
async def leaderboard(
    services: AppServices,
    board: Annotated[str, Query(max_length=100, description="A name or WxH/M.")] = "beginner",
    opponent: Annotated[Opponent, Query(description="For races; leave out for best times.")] = None,
    period: Period = "all",
    page: PageNumber = 1,
) -> dict[str, Any]:
    since = standings.week_of(services.clock()) if period == "week" else standings.ALL_TIME
    return standings.leaderboard(services.db, parse_shape(board), opponent, since, page)


@router.get("/me/profile")
async def profile(services: AppServices, player: CurrentPlayer) -> dict[str, Any]:
    """Totals, streaks and clear times over the player's ranked games."""
    return player._asdict() | await services.read(lambda db: history.profile(db, player.id))


@router.get("/me/history")
async def finished_games(
    services: AppServices, player: CurrentPlayer, page: PageNumber = 1
) -> dict[str, Any]:
    return history.history_page(services.db, player.id, page)


@router.get("/me/history.csv")
async def history_file(services: AppServices, player: CurrentPlayer) -> Response:
    content = await services.read(
        lambda db: to_csv(
            ("name", *history.COLUMNS),
            (game | {"name": player.name} for game in history.finished_games(db, player.id)),
        )
    )
    return download("history.csv", content)
