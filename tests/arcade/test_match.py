from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import msgpack

from sweep_arcade import match as referee
from sweep_arcade.board import deal
from sweep_arcade.match import Match, MatchSnapshot
from sweep_arcade.record import CELL_ACTIONS, Action, GameResult, Level, Side
from sweep_arcade.refusals import NotAllowed
from sweep_arcade.replays import verify
from sweep_core.game.geometry import BEGINNER, Shape
from tests.arcade.games import (
    CENTRE,
    a_mine,
    clearing_cells,
    new_game,
    replay_of,
    reveal_all,
    started_race,
)

MOVES = st.lists(st.tuples(st.sampled_from([*CELL_ACTIONS, Action.UNDO]), st.integers(0, 29)))


@pytest.mark.parametrize(("mines", "opened"), [(16, 9), (17, 1), (24, 1)])
def test_the_first_click_is_safe_and_opens_where_there_is_room(mines, opened):
    for seed in map(str, range(20)):
        game = new_game(f"5x5/{mines}", seed=seed)
        game.play(Action.REVEAL, 12, 0)
        assert not game.match.player.game.lost
        assert game.match.player.revealed >= opened


def test_a_seed_deals_the_same_layout_for_good():
    assert deal(BEGINNER, "a", CENTRE).mines == [9, 17, 23, 26, 43, 52, 68, 70, 73, 75]


def test_dealing_is_uniform():
    dealt = Counter(tuple(deal(Shape(7, 1, 2), str(seed), 0).mines) for seed in range(3000))
    assert len(dealt) == 10
    assert all(240 < count < 360 for count in dealt.values())


@settings(max_examples=60)
@given(MOVES, st.integers(0, 20))
def test_undo_and_snapshots_restore_the_board_exactly(moves, mines):
    game = new_game(f"6x5/{mines}")
    board, earlier = game.match.player, []
    for action, cell in moves:
        before = board.position(), board.game.safe_left, board.game.lost, board.opening
        with suppress(NotAllowed):
            game.play(action, None if action is Action.UNDO else cell, 0)
            if action is Action.UNDO:
                now = board.position(), board.game.safe_left, board.game.lost, board.opening
                assert now == earlier.pop()
            elif board.position() != before[0]:
                earlier.append(before)
    saved = msgpack.decode(msgpack.encode(game.match.snapshot()), type=MatchSnapshot)
    loaded = Match(game.match.terms, game.seeds, saved)
    assert loaded.snapshot() == game.match.snapshot()
    assert loaded.player.game.safe_left == board.game.safe_left
    assert loaded.player.game.layout.mines == board.game.layout.mines
    if game.match.result:
        assert verify(replay_of(game)).player.position() == board.position()


def test_the_clock_runs_from_the_first_reveal_and_never_backwards():
    game = new_game()
    game.play(Action.FLAG, 0, 50)
    game.play(Action.REVEAL, CENTRE, 100)
    game.play(Action.FLAG, 0, 103)
    reveal_all(game, clearing_cells(game), 101)
    assert game.match.result == GameResult("won", "cleared", 3000, None)


@pytest.mark.parametrize(("action", "why"), [(Action.UNDO, "undo"), (Action.HINT, "risk overlay")])
def test_practice_aids_unrank_a_classic_game_and_are_refused_in_a_race(action, why):
    game = new_game()
    game.play(Action.REVEAL, CENTRE, 0)
    game.play(action, None, 1)
    reveal_all(game, [CENTRE, *clearing_cells(game)], 2)
    assert game.match.result.outcome == "won"
    assert why in game.match.result.unranked
    with pytest.raises(NotAllowed, match="a race has no"):
        started_race().play(action, None, 0)


def test_a_board_that_one_click_clears_is_unranked():
    game = new_game("9x9/0")
    game.play(Action.REVEAL, 0, 0)
    assert game.match.result == GameResult("won", "cleared", 0, "the first click cleared a board")


def ending(game):
    result = verify(replay_of(game)).result
    return result.outcome, result.reason, result.duration_ms


def test_a_race_opens_two_different_boards_at_the_same_square():
    player, opponent = started_race().match.boards.values()
    assert player.game.view[CENTRE] == opponent.game.view[CENTRE] == 0
    assert player.layout.mines != opponent.layout.mines


def test_the_opponent_moves_on_each_second_however_late_the_server_catches_up():
    game = started_race()
    game.catch_up(3.999)
    assert [each.at_ms for each in game.unsaved if each.side is Side.OPPONENT] == [
        1000,
        2000,
        3000,
    ]
    assert game.match.progress.revision == 1


@pytest.mark.parametrize(
    ("late_ms", "outcome", "reason"),
    [(-1, "won", "cleared"), (0, "drawn", "dead_heat"), (99, "drawn", "dead_heat")],
)
def test_clears_in_the_same_tenth_of_a_second_draw(late_ms, outcome, reason):
    game = started_race()
    at_ms = 1000 * len(game.plan) + late_ms
    reveal_all(game, clearing_cells(game), (at_ms + 0.5) / 1000)
    assert ending(game) == (outcome, reason, at_ms)


def test_the_first_to_clear_wins():
    game = started_race()
    with pytest.raises(NotAllowed, match="over"):
        reveal_all(game, clearing_cells(game), len(game.plan) + 0.1005)
    assert ending(game) == ("lost", "outraced", 1000 * len(game.plan) + 100)


def test_a_mine_only_freezes_its_board():
    game = started_race()
    reveal_all(game, [a_mine(game)], 0.5)
    assert game.match.result is None
    with pytest.raises(NotAllowed, match="hit a mine"):
        game.play(Action.FLAG, 0, 0.6)
    game.fast_forward()
    assert ending(game) == ("lost", "outraced", 1000 * len(game.plan))


@pytest.mark.parametrize(
    ("cells", "now", "expected"),
    [
        (clearing_cells, 60, ("won", "cleared", 60_000)),
        (lambda game: [a_mine(game)], 60, ("drawn", "both_exploded", 60_000)),
        (lambda game: [], 2000, ("drawn", "time_limit", 900_000)),
    ],
)
def test_the_survivor_must_still_clear(cells, now, expected):
    game = started_race(opponent_explodes=True)
    reveal_all(game, cells(game), now)
    assert ending(game) == expected


def test_thirty_seconds_without_contact_lose():
    game = started_race(opponent_explodes=True)
    game.contact_at = 5
    game.catch_up(34.9)
    assert game.match.result is None
    game.catch_up(500)
    assert ending(game) == ("lost", "absent", 35_000)


def test_resigning_loses_only_after_the_start():
    started, unstarted = started_race(), new_game(opponent=Level.BEST)
    for game in started, unstarted:
        game.play(Action.RESIGN, None, 0.5)
    assert ending(started) == ("lost", "resigned", 500)
    assert ending(unstarted) == ("void", "unplayed", 0)


def test_a_race_not_started_in_two_minutes_is_void():
    game = new_game(opponent=Level.BEST)
    game.catch_up(119.9)
    assert game.match.result is None
    game.catch_up(120)
    assert ending(game) == ("void", "unplayed", 0)
    assert game.match.result.unranked


def test_an_endless_log_is_void(monkeypatch):
    monkeypatch.setattr(referee, "MAX_CELL_CHANGES", 3000)
    race, classic = started_race(), new_game()
    for game, events in (race, 2000), (classic, 3000):
        mine = a_mine(game)
        while not game.match.result:
            game.play(Action.FLAG, mine, 0)
        assert ending(game) == ("void", "too_many_moves", 0)
        assert len(game.unsaved) == events
