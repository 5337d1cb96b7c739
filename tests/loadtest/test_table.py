"""The players against the server's own rules, with requests overtaking each other."""

from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.json import encode

from sweep_loadtest.games import PROFILES
from sweep_loadtest.table import Table
from sweep_server.contest.plain import recognise
from sweep_server.contest.referee import Referee
from tests.server.contest.client import settings_with


class Match:
    def __init__(self, profile, **variables):
        self.referee = Referee(settings_with(**variables))
        self.checked, self.seen = [], Counter()
        self.table = Table("http://test", PROFILES[profile], self.checked.append)

    def answer(self, turn):
        _, status, content = self.referee.rule(0, *recognise(turn[0]))
        body = encode(content() if callable(content) else content)
        self.seen[turn[1][0], self.table.settle(turn, status, body)] += 1

    def play(self, requests, at_once=1):
        rng, in_flight = Random(0), []
        for _ in range(requests):
            in_flight.append(self.table.next_turn())
            if len(in_flight) == at_once:
                self.answer(in_flight.pop(rng.randrange(at_once)))
        for turn in in_flight:
            self.answer(turn)

    def check_in(self):
        self.table.give_up()
        while self.table.boards:
            self.answer(self.table.next_turn())


@settings(max_examples=60)
@given(
    st.sampled_from(list(PROFILES)),
    st.integers(1, 7),
    st.integers(1, 7),
    st.floats(0, 1),
    st.integers(1, 30),
)
def test_no_move_is_refused_and_no_board_is_left(profile, length, height, density, at_once):
    mines = round(density * length * height)
    match = Match(profile, BOARD__LENGTH=length, BOARD__HEIGHT=height, BOARD__MINES=mines)
    match.play(400, at_once)
    if profile == "discovery":
        assert all(board.perfect for board in match.checked)
    match.check_in()
    assert {outcome for _, outcome in match.seen} <= {"ok", "refused", "unavailable"}
    assert match.referee.boards.outstanding == 0
    assert sum(board.points for board in match.checked) == match.referee.totals.score


def test_the_realistic_player_finishes_boards_and_often_perfectly():
    match = Match("realistic", APP__SEED=1)
    match.play(83 * 100)
    assert len(match.checked) == 100
    assert 25 < sum(board.perfect for board in match.checked) < 100


def test_the_discovery_player_asks_every_question_and_takes_503s_in_its_stride():
    match = Match("discovery", APP__SEED=1)
    match.play(5000)
    asked = [match.seen[each, "ok"] for each in ("is_space_blank", "get_space_value")]
    assert sum(asked) > 5000 / 3 and min(asked) > 0
    assert match.seen["is_space_a_mine", "ok"] and match.seen["is_space_a_mine", "unavailable"]


def test_a_server_that_stalls_is_sent_moves_and_not_a_storm_of_deals():
    match = Match("realistic", BOARD__LENGTH=40, BOARD__HEIGHT=40, APP__MAX_BOARDS=1000)
    match.play(16, at_once=16)
    unanswered = Counter(match.table.next_turn()[1][0] for _ in range(1000))
    assert unanswered == {"hit": 997, "board": 3}


def test_a_flood_keeps_one_board_however_many_it_was_dealt():
    match = Match("flood")
    match.play(500, at_once=20)
    assert match.referee.boards.outstanding == 1


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(
    ("status", "body"), [(None, b""), (500, b"{}"), (400, b"{}"), (200, b"{}"), (200, b"\xff")]
)
def test_a_failed_move_gets_its_board_checked_in(profile, status, body):
    match = Match(profile)
    assert match.table.settle(match.table.next_turn(), 503, body) == "failed"
    match.play(1)
    assert match.table.settle(match.table.next_turn(), status, body) == "failed"
    match.play(1)
    assert (len(match.checked), match.table.boards) == (1, 0)


def test_clues_that_contradict_end_the_board_but_are_no_failure():
    match = Match("realistic", BOARD__MINES=1)
    match.play(1)
    assert match.table.settle(match.table.next_turn(), 200, b'{"value":9,"type":"VALUE"}') == "ok"
    match.play(1)
    assert len(match.checked) == 1
