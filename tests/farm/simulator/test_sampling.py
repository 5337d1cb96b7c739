"""The simulator against what can be worked out by hand."""

from dataclasses import replace
from itertools import pairwise

import pytest

from sweep_core.errors import SweepfarmError
from sweep_core.game.geometry import Shape
from sweep_core.latency import Uniform
from sweep_core.settings import Settings, parse_settings
from sweep_core.wire import Endpoint
from sweep_farm.simulator.forecast import Question, forecast
from sweep_farm.simulator.hardware import FREE, TYPICAL, Cluster, Costs
from sweep_farm.simulator.sample import Sampler
from sweep_farm.strategies.baselines import Blind
from sweep_farm.strategy import Strategy, Think, Wake, ask_value, hit

NO_WAIT = Settings(base_latency=dict.fromkeys(Endpoint, Uniform(0, 0)))
STEADY = Settings(base_latency=dict.fromkeys(Endpoint, Uniform(10, 10)))
BLIND_REQUESTS = 83


def test_a_blind_board_takes_a_deal_the_slowest_of_its_flags_and_a_check():
    stats = Sampler(Blind, Settings(), Cluster(5), FREE).play(500)
    slowest_flag_s = 0.020 + 0.030 * 81 / 82
    expected = {"deal": 0.035, "moves": slowest_flag_s, "questions": 0, "check": 0.035, "cpu": 0}
    assert stats.phases_s == pytest.approx(expected, abs=0.001)
    assert abs(stats.points_per_second - 3315) < 3 * stats.standard_error < 150
    assert stats.limited_by == "injected latency"


@pytest.mark.parametrize(
    ("cluster", "requests_per_second", "limit"),
    [
        (Cluster(20), 1 / 40e-6, "worker CPU"),
        (Cluster(5000), 1 / 40e-6, "worker CPU"),
        (Cluster(24, workers=4), 1 / 20e-6, "server CPU"),
        (Cluster(50_000, workers=1000, shards=100), 100 / 20e-6, "server CPU"),
        (Cluster(50_000, workers=100, shards=300), 100 / 40e-6, "worker CPU"),
        (Cluster(24, workers=4, shards=2, cores=2), 2 / 60e-6, "worker CPU"),
        (Cluster(900, workers=2, shards=1, cores=1), 1 / 60e-6, "worker CPU"),
    ],
)
def test_with_no_latency_the_scarcest_cpu_sets_the_rate(cluster, requests_per_second, limit):
    costs = Costs(worker_request_s=40e-6, server_request_s=20e-6)
    stats = Sampler(Blind, NO_WAIT, cluster, costs).play(150)
    rate = stats.boards_per_second * BLIND_REQUESTS
    assert rate == pytest.approx(requests_per_second, rel=0.1 if cluster.cores else 0.05)
    assert stats.limited_by == limit


def test_processes_that_share_a_core_pay_a_wake_for_each_burst_of_requests():
    costs = Costs(worker_request_s=20e-6, server_request_s=20e-6, worker_wake_s=1e-3)
    alone, crowded = (
        Sampler(Blind, NO_WAIT, Cluster(36, 2, 2, cores), costs).play(100) for cores in (None, 1)
    )
    board_s = [each.worker_cores / each.boards_per_second for each in (alone, crowded)]
    assert board_s == pytest.approx([83 * 20e-6, 83 * 20e-6 + 1e-3], rel=0.1)


def test_a_lightly_loaded_cluster_scales_with_its_boards():
    costs = Costs(worker_request_s=20e-6, server_request_s=20e-6)
    one, many = (
        Sampler(Blind, Settings(), Cluster(5 * size, size, size), costs).play(200)
        for size in (1, 1000)
    )
    assert many.boards_per_second == pytest.approx(1000 * one.boards_per_second, rel=0.03)


def test_wakes_and_thinks_come_back_and_the_wait_for_a_question_is_booked_to_it():
    calls = []

    class Ponders(Strategy):
        def play(self, replies, elapsed_s):
            calls.append(round(elapsed_s, 3))
            if len(calls) == 1:
                self.think = Think(lambda: 7)
                return [self.think]
            if len(calls) == 2:
                return [Wake(self.think.done * self.think.result / 10)]
            return {3: [ask_value(0)], 4: [hit(0)]}.get(len(calls), [])

    [board] = Sampler(Ponders, STEADY, Cluster(1), FREE).play(1).boards
    assert calls == [0, 0, 0.7, 0.71, 0.72]
    assert board.phases_s["questions"] == pytest.approx(0.71, abs=1e-4)
    assert board.phases_s["moves"] == pytest.approx(0.01)


def test_a_strategy_that_never_ends_is_an_error_and_not_a_hang():
    class Dithers(Strategy):
        def play(self, replies, elapsed_s):
            return [Wake(1)]

    with pytest.raises(SweepfarmError, match="did not finish a board"):
        Sampler(Dithers, Settings(Shape(2, 2, 1)), Cluster(1), FREE).play(1)


@pytest.mark.parametrize(("deadline_s", "rounds"), [(0.001, 1), (0.1, 4), (600.01, 20_001)])
def test_boards_that_are_open_at_the_deadline_are_played_out(deadline_s, rounds):
    answer = forecast(STEADY, Question("blind", duration_s=deadline_s), FREE, effort_s=0.02)
    assert answer["duration_s"] == pytest.approx(0.03 * rounds, abs=0.001)
    assert answer["score"] == pytest.approx(5 * rounds * answer["points_per_board"], rel=0.005)
    rate = answer["score"] / answer["duration_s"]
    assert answer["points_per_second"] == pytest.approx(rate, rel=0.005)


def test_a_short_run_lasts_until_its_slowest_board_ends():
    uneven = Settings(base_latency={**NO_WAIT.latency, Endpoint.CHECK: Uniform(1000, 7000)})
    boards, seconds = Sampler(Blind, uneven, Cluster(5), FREE).play(400).played_out(0.5)
    # The latest of five uniform waits is five sixths of the way along their range.
    assert (boards, seconds) == pytest.approx((5, 6), rel=0.03)


def test_playing_out_takes_no_less_than_its_cpu_time():
    stats = Sampler(Blind, NO_WAIT, Cluster(1000), Costs(server_request_s=40e-6)).play(100)
    assert stats.played_out(0.1) == pytest.approx((1000, BLIND_REQUESTS * 0.04), rel=0.05)


def test_a_seed_repeats_a_forecast():
    first, again, other = (
        forecast(Settings(), Question("blind"), FREE, effort_s=60, precision=0.05, seed=seed)
        for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize(("solver", "caps"), [("cpsat", (2, 4, 8)), ("auto", (16, 128))])
def test_more_boards_do_not_lower_the_score(solver, caps):
    waits = {f"LATENCY__{name}": 1 for name in ("BOARD", "HIT", "FLAG", "CHECK")}
    waits |= {"LATENCY__IS_SPACE_BLANK": 5, "LATENCY__GET_SPACE_VALUE": 10}
    board = {"BOARD__LENGTH": 16, "BOARD__HEIGHT": 16, "BOARD__MINES": 40}
    # The strategy's own CPU is left out, so that a busy test machine changes nothing.
    costs, question = replace(TYPICAL, thinking=0), Question(solver=solver, workers=2)
    enough = {"effort_s": 60, "precision": 1}  # a fixed number of boards, and not of seconds
    answers = [
        forecast(
            parse_settings(waits | board | {"APP__MAX_BOARDS": cap}), question, costs, **enough
        )
        for cap in caps
    ]
    rates = [each["points_per_second"] / each["points_per_board"] for each in answers]
    assert all(more > 0.88 * fewer for fewer, more in pairwise(rates))
    assert [each["boards_outstanding"] for each in answers] == list(caps)
    assert ("boards are held open" in str(answers[-1]["notes"])) == (caps[-1] == 128)
