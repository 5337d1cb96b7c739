"""Routes for finished games: replays, reports, histories and leaderboards."""

from pathlib import PurePath
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Query, Response

from sweep_arcade import standings
from sweep_arcade.exports import to_csv
from sweep_arcade.routes.inputs import Arcade, Caller, Opponent, PageNumber, Period
from sweep_core.game.geometry import parse_shape

GameFile = Literal["replay.json", "events.jsonl", "report.json", "actions.csv", "timeline.csv"]

_MEDIA_TYPES = {".json": "application/json", ".jsonl": "application/jsonl", ".csv": "text/csv"}

router = APIRouter(prefix="/api", tags=["records"])


@router.get("/games/{game_id}/files/{name}")
async def game_file(game_id: str, name: GameFile, arcade: Arcade, player: Caller) -> Response:
    """Download a finished game's file. It gives the layout away, so undo is no longer allowed."""
    replay = await arcade.games.replay(player, game_id)
    if name == "replay.json":
        content = msgspec.json.format(msgspec.json.encode(replay), indent=1) + b"\n"
    elif name == "events.jsonl":
        content = msgspec.json.Encoder().encode_lines(replay.events)
    else:
        content = await arcade.analysis_solver.run(
            "sweep_arcade.analytics.report:export", replay, name
        )
    return _download(f"{replay.terms.game}-{name}", content)


@router.get("/leaderboard")
async def leaderboard(
    arcade: Arcade,
    board: Annotated[str, Query(max_length=100, description="A name or WxH/M.")] = "beginner",
    opponent: Annotated[Opponent, Query(description="For races; leave out for best times.")] = None,
    period: Period = "all",
    page: PageNumber = 1,
) -> dict[str, Any]:
    since = standings.week_of(arcade.clock()) if period == "week" else standings.ALL_TIME
    return standings.leaderboard(arcade.db, parse_shape(board), opponent, since, page)


@router.get("/me/profile")
async def profile(arcade: Arcade, player: Caller) -> dict[str, Any]:
    """Totals, streaks and clear times over the player's ranked games."""
    return player._asdict() | await arcade.read(lambda db: standings.profile(db, player.id))


@router.get("/me/history")
async def finished_games(arcade: Arcade, player: Caller, page: PageNumber = 1) -> dict[str, Any]:
    return standings.history_page(arcade.db, player.id, page)


@router.get("/me/history.csv")
async def history_file(arcade: Arcade, player: Caller) -> Response:
    content = await arcade.read(
        lambda db: to_csv(
            ("name", *standings.COLUMNS),
            (game | {"name": player.name} for game in standings.finished_games(db, player.id)),
        )
    )
    return _download("history.csv", content)


def _download(name: str, content: bytes) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="sweepfarm-{name}"'}
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[PurePath(name).suffix])
