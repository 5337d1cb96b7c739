from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pytest
from msgspec.structs import replace

from sweep_arcade.database import open_database
from sweep_arcade.record import GameOutcome, GameResult, Level
from sweep_arcade.replays import seal
from sweep_arcade.standings import history_page, leaderboard, profile, record_result, week_of
from sweep_core.game.geometry import BEGINNER, EXPERT
from tests.arcade.games import new_game

MONDAY = datetime(2027, 1, 4, tzinfo=UTC).timestamp()
TERMS = new_game().match.terms
OUTCOMES = {outcome[0].upper(): outcome for outcome in GameOutcome}
GAME_NUMBERS = count()


@pytest.fixture
def db():
    with open_database(Path("data")) as db:
        db.executemany("INSERT INTO players VALUES (?, ?)", [(n, f"P{n}") for n in range(1, 61)])
        yield db


def record(db, player, outcomes, ms=9000, opponent=None, at=MONDAY, unranked=None):
    for letter in outcomes:
        terms = replace(TERMS, game=str(next(GAME_NUMBERS)), opponent=opponent)
        result = GameResult(OUTCOMES[letter], "", ms, "void" if letter == "V" else unranked)
        record_result(db, player, seal(terms, [], result, []), at)


def standing(db, *keys, opponent=None, period="all", page=1):
    entries = leaderboard(db, BEGINNER, opponent, period, page)["entries"]
    return [tuple(entry[key] for key in keys) for entry in entries]


def test_best_times_count_each_player_once_and_ties_go_to_the_earlier(db):
    record(db, 1, "W", 5000, at=MONDAY + 9)
    record(db, 1, "W", 7000)
    record(db, 2, "W", 5000, at=MONDAY - 1)
    record(db, 3, "L", 1000)
    record(db, 4, "W", 1000, unranked="undo was used")
    record(db, 5, "W", 1000, opponent=Level.BEST)
    assert standing(db, "rank", "name", "best_ms") == [(1, "P2", 5000), (2, "P1", 5000)]
    assert standing(db, "name", period=week_of(MONDAY + 7 * 86_400 - 1)) == [("P1",)]
    assert standing(db, "name", period=week_of(MONDAY - 1)) == [("P2",)]
    assert leaderboard(db, EXPERT, None, "all", 1)["entries"] == []


def test_races_rank_by_win_rate_then_games_then_time_once_twenty_are_played(db):
    record(db, 1, "W" * 19 + "V", opponent=Level.BEST)
    record(db, 2, "WL" * 10, 9000, Level.BEST)
    record(db, 3, "WD" * 10, 8000, Level.BEST)
    record(db, 4, "WL" * 11, 9900, Level.BEST)
    record(db, 5, "LWWW" * 5, opponent=Level.BEST)
    record(db, 6, "W" * 20, opponent=Level.RULES)
    ranks = standing(db, "rank", "player", opponent=Level.BEST)
    assert ranks == [(1, 5), (2, 4), (3, 3), (4, 2), (None, 1)]
    rate, interval = standing(db, "win_rate", "win_rate_interval", opponent=Level.BEST)[0]
    assert (rate, *interval) == pytest.approx((0.75, 0.5313, 0.8881), abs=1e-4)


def test_pages(db):
    for player in range(1, 61):
        record(db, player, "W", 1000 + player)
    record(db, 1, "L" * 50)
    assert standing(db, "rank", "player", page=2) == [(n, n) for n in range(51, 61)]
    assert [leaderboard(db, BEGINNER, None, "all", n)["more"] for n in (1, 2)] == [True, False]
    assert history_page(db, 1, 1)["more"]
    assert [game["outcome"] for game in history_page(db, 1, 2)["games"]] == ["won"]


def test_draws_and_losses_break_a_streak_and_voids_do_not(db):
    record(db, 1, "WWVWDWLW", 1000, Level.BEST)
    record(db, 1, "W", 3000, Level.BEST)
    record(db, 1, "L")
    found = profile(db, 1)
    race = found["race"]
    assert (race["streak"], race["best_streak"], race["games"], race["draws"]) == (2, 3, 8, 1)
    assert (found["classic"]["streak"], found["classic"]["losses"]) == (0, 1)
    times = found["tables"][1]["clear_ms"]
    assert (times["count"], times["p50"], times["p90"], times["max"]) == (6, 1000, 2000, 3000)
