"""A player's own record: their finished games, totals and streaks."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from sweep_arcade.analytics.figures import distribution
from sweep_arcade.record import GameOutcome
from sweep_arcade.standings import PAGE_ROWS, timestamp, win_stats

COLUMNS = "game", "finished_at", "board", "opponent", "outcome", "reason", "duration_ms", "unranked"


def finished_games(
    db: sqlite3.Connection, player_id: int, skipped: int = 0, most: int = -1
) -> list[dict[str, Any]]:
    """A player's finished games, newest first."""
    rows = db.execute(
        f"SELECT {', '.join(COLUMNS)} FROM results WHERE player = ? "
        "ORDER BY number DESC LIMIT ? OFFSET ?",
        (player_id, most, skipped),
    )
    return [
        {**row, "finished_at": timestamp(row["finished_at"]), "opponent": row["opponent"] or None}
        for row in rows
    ]


def history_page(db: sqlite3.Connection, player_id: int, page: int) -> dict[str, Any]:
    games = finished_games(db, player_id, (page - 1) * PAGE_ROWS, PAGE_ROWS + 1)
    return {"page": page, "more": len(games) > PAGE_ROWS, "games": games[:PAGE_ROWS]}


def profile(db: sqlite3.Connection, player_id: int) -> dict[str, Any]:
    """A player's totals over ranked games; other games neither build a streak nor break one."""
    by_mode: dict[str, list[sqlite3.Row]] = {"classic": [], "race": []}
    by_leaderboard: dict[tuple[str, str], list[sqlite3.Row]] = defaultdict(list)
    query = (
        "SELECT board, opponent, outcome, duration_ms FROM results "
        "WHERE player = ? AND unranked IS NULL ORDER BY number"
    )
    for game in db.execute(query, (player_id,)):
        by_mode["race" if game["opponent"] else "classic"].append(game)
        by_leaderboard[game["opponent"], game["board"]].append(game)
    tables = [
        {"board": board, "opponent": opponent or None, **_totals(games), "clear_ms": _times(games)}
        for (opponent, board), games in sorted(by_leaderboard.items())
    ]
    return {mode: _totals(games) for mode, games in by_mode.items()} | {"tables": tables}


def _totals(games: Sequence[sqlite3.Row]) -> dict[str, Any]:
    streak = best_streak = 0
    for game in games:
        streak = streak + 1 if game["outcome"] == GameOutcome.WON else 0
        best_streak = max(best_streak, streak)
    count = Counter(game["outcome"] for game in games)
    totals = win_stats(count[GameOutcome.WON], count[GameOutcome.LOST], count[GameOutcome.DRAWN])
    return totals | {"streak": streak, "best_streak": best_streak}


def _times(games: Sequence[sqlite3.Row]) -> dict[str, float | None]:
    return distribution(
        [game["duration_ms"] for game in games if game["outcome"] == GameOutcome.WON]
    )
