"""The players against the server's own rules, with requests overtaking each other."""

from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.json import encode

from sweep_core.messages import read_scored
from sweep_loadtest.engine.stats import LoadStats
from sweep_loadtest.workloads.contest import ContestSource
from sweep_loadtest.workloads.players import PROFILES
from sweep_server.contest.plain import recognise
from sweep_server.contest.referee import Referee
from tests.server.contest.client import settings_with


class InMemoryContest:
    def __init__(self, profile, **variables):
        self.referee = Referee(settings_with(**variables))
        self.checked, self.seen, self.stats = [], Counter(), LoadStats()
        self.source = ContestSource("http://test", PROFILES[profile], self.stats.increment)

    def answer(self, request):
        _, status, content = self.referee.rule(0, *recognise(request[0]))
        body = encode(content() if callable(content) else content)
        self.seen[request[1], self.source.classify(request, status, body)] += 1
        if request[1] == "check":
            self.checked.append(read_scored(body).board)

    def play(self, requests, at_once=1):
        rng, in_flight = Random(0), []
        for _ in range(requests):
            in_flight.append(self.source.next_request())
            if len(in_flight) == at_once:
                self.answer(in_flight.pop(rng.randrange(at_once)))
        for request in in_flight:
            self.answer(request)

    def clean_up(self):
        for request in self.source.clean_up():
            self.answer(request)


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
    contest = InMemoryContest(
        profile, BOARD__LENGTH=length, BOARD__HEIGHT=height, BOARD__MINES=mines
    )
    contest.play(400, at_once)
    if profile == "discovery":
        assert all(board.perfect for board in contest.checked)
    contest.clean_up()
    assert {outcome for _, outcome in contest.seen} <= {"ok", "refused", "unavailable"}
    assert contest.referee.boards.outstanding == 0
    counters = Counter(contest.stats.counters)
    assert counters["score"] == contest.referee.totals.score
    assert counters["boards"] == counters["boards_with_points"] == len(contest.checked)


def test_the_realistic_player_finishes_boards_and_often_perfectly():
    contest = InMemoryContest("realistic", APP__SEED=1)
    contest.play(83 * 100)
    assert len(contest.checked) == 100
    assert 25 < sum(board.perfect for board in contest.checked) < 100


def test_the_discovery_player_asks_every_question_and_carries_on_after_503s():
    contest = InMemoryContest("discovery", APP__SEED=1)
    contest.play(5000)
    asked = [contest.seen[each, "ok"] for each in ("is_space_blank", "get_space_value")]
    assert sum(asked) > 5000 / 3 and min(asked) > 0
    assert contest.seen["is_space_a_mine", "ok"] and contest.seen["is_space_a_mine", "unavailable"]


def test_a_server_that_stalls_is_sent_moves_and_not_a_storm_of_deals():
    contest = InMemoryContest("realistic", BOARD__LENGTH=40, BOARD__HEIGHT=40, APP__MAX_BOARDS=1000)
    contest.play(16, at_once=16)
    unanswered = Counter(contest.source.next_request()[1] for _ in range(1000))
    assert unanswered == {"hit": 997, "board": 3}


def test_a_flood_keeps_one_board_however_many_it_was_dealt():
    contest = InMemoryContest("flood")
    contest.play(500, at_once=20)
    assert contest.referee.boards.outstanding == 1


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(
    ("status", "body"), [(None, b""), (500, b"{}"), (400, b"{}"), (200, b"{}"), (200, b"\xff")]
)
def test_a_failed_move_gets_its_board_checked_in(profile, status, body):
    contest = InMemoryContest(profile)
    assert contest.source.classify(contest.source.next_request(), 503, body) == "failed"
    contest.play(1)
    assert contest.source.classify(contest.source.next_request(), status, body) == "failed"
    contest.play(1)
    assert (len(contest.checked), contest.source.boards) == (1, 0)


def test_clues_that_contradict_end_the_board_but_are_no_failure():
    contest = InMemoryContest("realistic", BOARD__MINES=1)
    contest.play(1)
    assert (
        contest.source.classify(contest.source.next_request(), 200, b'{"value":9,"type":"VALUE"}')
        == "ok"
    )
    contest.play(1)
    assert len(contest.checked) == 1
