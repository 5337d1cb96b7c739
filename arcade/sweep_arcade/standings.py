"""Finished games' results: the leaderboards, and each player's history, totals and streaks."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sweep_arcade.analytics.figures import distribution
from sweep_arcade.record import GameOutcome, Level
from sweep_arcade.replays import Replay
from sweep_core.game.geometry import Shape
from sweep_core.stats.intervals import wilson_interval

PAGE_ROWS = 50
RACES_TO_QUALIFY = 20
ALL_TIME = "all"
# Of a player's history.
COLUMNS = "game", "finished_at", "board", "opponent", "outcome", "reason", "duration_ms", "unranked"

_ADD_RESULT = """
    INSERT OR IGNORE INTO results
        (game, player, finished_at, board, opponent, outcome, reason, duration_ms, unranked)
    VALUES (:game, :player, :now, :board, :opponent, :outcome, :reason, :ms, :unranked)
"""
_ADD_TO_TOTALS = f"""
    INSERT INTO standings
        (period, board, opponent, player, wins, losses, draws, games, win_rate, qualified)
    VALUES (:period, :board, :opponent, :player,
            :outcome = 'won', :outcome = 'lost', :outcome = 'drawn', 1, :outcome = 'won', FALSE)
    ON CONFLICT (period, board, opponent, player) DO UPDATE SET
        wins = wins + excluded.wins, losses = losses + excluded.losses,
        draws = draws + excluded.draws, games = games + 1,
        win_rate = (wins + excluded.wins) / (games + 1.0),
        qualified = games + 1 >= {RACES_TO_QUALIFY}
"""
_IMPROVE_BEST = """
    UPDATE standings SET (best_ms, best_at, best_seal) = (:ms, :now, :seal)
    WHERE (period, board, opponent, player) = (:period, :board, :opponent, :player)
        AND (best_ms IS NULL OR :ms < best_ms)
"""
# The page is cut from the index alone; only its own rows are then looked up.
_PAGE = """
    SELECT standings.*, name FROM (
        SELECT period, board, opponent, player FROM standings INDEXED BY {index}
        WHERE period = :period AND board = :board AND {condition}
        ORDER BY {order} LIMIT :rows OFFSET :skipped
    ) CROSS JOIN standings USING (period, board, opponent, player) JOIN players ON id = player
    ORDER BY {order}
"""
_BY_TIME = _PAGE.format(
    index="by_time", condition="opponent = '' AND best_ms IS NOT NULL", order="best_ms, best_at"
)
_BY_WIN_RATE = _PAGE.format(
    index="by_win_rate",
    condition="opponent = :opponent AND opponent != ''",
    order="qualified DESC, win_rate DESC, games DESC, best_ms, player",
)


def week_of(moment: float) -> str:
    day = datetime.fromtimestamp(moment, UTC).date()
    return (day - timedelta(days=day.weekday())).isoformat()


def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")


def win_stats(wins: int, losses: int, draws: int) -> dict[str, Any]:
    games = wins + losses + draws
    return {
        "games": games,
        "wins": wins,
        "losses": losses,
        "draws": draws,
        "win_rate": wins / games if games else None,
        "win_rate_interval": wilson_interval(wins, games) if games else None,
    }


def record_result(db: sqlite3.Connection, player_id: int, replay: Replay, now: float) -> None:
    """Record a game's first ending, and no later one: undo does not erase a loss."""
    terms, result = replay.terms, replay.result
    values = {
        "game": terms.game,
        "player": player_id,
        "now": now,
        "board": terms.board,
        "opponent": terms.opponent or "",
        "outcome": result.outcome,
        "reason": result.reason,
        "ms": result.duration_ms,
        "unranked": result.unranked,
        "seal": replay.seal,
    }
    if db.execute(_ADD_RESULT, values).rowcount and not result.unranked:
        periods = [values | {"period": period} for period in (ALL_TIME, week_of(now))]
        db.executemany(_ADD_TO_TOTALS, periods)
        if result.outcome is GameOutcome.WON:
            db.executemany(_IMPROVE_BEST, periods)


def leaderboard(
    db: sqlite3.Connection, shape: Shape, opponent: Level | None, period: str, page: int
) -> dict[str, Any]:
    """A leaderboard page: classic games by best time; races by win rate, ranked once qualified."""
    skipped = (page - 1) * PAGE_ROWS
    key = {"board": str(shape), "opponent": opponent, "period": period}
    rows = db.execute(
        _BY_WIN_RATE if opponent else _BY_TIME, key | {"rows": PAGE_ROWS + 1, "skipped": skipped}
    ).fetchall()
    entries = [
        {
            "rank": rank if row["qualified"] or not opponent else None,
            "player": row["player"],
            "name": row["name"],
            "best_ms": row["best_ms"],
            "best_at": row["best_at"] and timestamp(row["best_at"]),
            "best_seal": row["best_seal"],
            **win_stats(row["wins"], row["losses"], row["draws"]),
        }
        for rank, row in enumerate(rows[:PAGE_ROWS], skipped + 1)
    ]
    return key | {"page": page, "more": len(rows) > PAGE_ROWS, "entries": entries}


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
