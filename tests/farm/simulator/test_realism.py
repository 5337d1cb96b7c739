"""Errors, handlers, schedules, timeouts and hedges in the simulator, against sums done by hand."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

from sweep_core.errors import InputError, SweepfarmError
from sweep_core.schedule import scheduled
from sweep_core.schedule_file import parse_schedule
from sweep_core.settings import latency_variable, parse_settings
from sweep_core.wire import Endpoint
from sweep_farm.policy import Hedge, RequestPolicy, parse_hedge
from sweep_farm.simulator import forecast as forecasting
from sweep_farm.simulator.forecast import Question, forecast
from sweep_farm.simulator.hardware import FREE, Cluster, Costs
from sweep_farm.simulator.sample import Sampler
from sweep_farm.strategy import Check, Strategy, ask_blank
from sweep_farm.tuning import choose_strategy, needs_retuning

# `blind` deals, flags four cells at once and checks: six requests in three rounds.
SMALL = {"BOARD__LENGTH": 2, "BOARD__HEIGHT": 2, "BOARD__MINES": 1}


def settings_with(*changes, **variables):
    settings = parse_settings({latency_variable(e): 100 for e in Endpoint} | SMALL | variables)
    return scheduled(settings, parse_schedule(changes)) if changes else settings


def predict(settings, strategy="blind", effort_s=0.1, **asked):
    return forecast(settings, Question(strategy, **asked), FREE, effort_s=effort_s)


def boards(answer):
    return answer["score"] / answer["points_per_board"]


class AsksOnce(Strategy):
    def play(self, replies, elapsed_s):
        assert len(replies) <= 1
        return [Check()] if replies else [ask_blank(0)]


def asking(latency, count=2000, **policy):
    settings = settings_with(LATENCY__IS_SPACE_BLANK=latency)
    sampler = Sampler(AsksOnce, settings, Cluster(1), FREE, policy=RequestPolicy(**policy))
    stats = sampler.play(count)
    assert not stats.failures
    return stats


@pytest.mark.parametrize(("cap", "handlers", "shards"), [(5, 2, 1), (1000, 30, 1), (900, 300, 3)])
def test_a_full_pool_serves_its_size_over_the_mean_wait(cap, handlers, shards):
    answer = predict(settings_with(APP__MAX_BOARDS=cap, APP__HANDLERS=handlers), shards=shards)
    assert answer["requests_per_second"] == pytest.approx(handlers / 0.1, rel=0.02)
    assert answer["limited_by"] == "handlers"


def test_a_pool_with_room_changes_nothing():
    answer = predict(settings_with(APP__HANDLERS=20))
    assert boards(answer) == pytest.approx(5 * 600 / 0.3, rel=0.01)
    assert answer["limited_by"] == "injected latency"


def test_a_full_queue_costs_its_retry_after():
    # Of the four flags one is served and one queues. The other two come again a second later.
    settings = settings_with(APP__MAX_BOARDS=1, APP__HANDLERS=1, APP__QUEUE=1)
    assert predict(settings)["board_ms"]["moves"] == pytest.approx(1000 + 15 + 200, abs=5)


def test_each_injected_error_costs_one_more_request():
    answer = predict(settings_with(ERRORS__ALL="20%"), effort_s=0.3)
    requests_a_board = answer["requests_per_second"] * answer["duration_s"] / boards(answer)
    assert requests_a_board == pytest.approx(6 / 0.8, rel=0.03)


def test_an_endpoint_that_always_fails_is_named():
    with pytest.raises(SweepfarmError, match="nearly every /flag fails"):
        predict(settings_with(ERRORS__FLAG="100%"))


@pytest.mark.parametrize("unit_s", [10, 10_000], ids=["played through", "extrapolated"])
def test_a_schedule_s_phases_add_up(unit_s):
    settings = settings_with(
        {"time": unit_s, "label": "slow", "LATENCY__SCALE": 2},
        {"time": 2 * unit_s, "over": unit_s, "label": "easing", "LATENCY__SCALE": 1},
        {"time": 4 * unit_s, "label": "outage", "ERRORS__ALL": "100%"},
        {"time": 5 * unit_s, "label": "more boards", "ERRORS__ALL": 0, "APP__MAX_BOARDS": 10},
    )
    answer = predict(settings, duration_s=6 * unit_s)
    shares = {"start": 1, "slow": 0.5, "easing": 0.693, "after easing": 1, "outage": 0}
    shares["more boards"] = 2 - 1 / unit_s  # the driver hears of them a second later
    usual = 5 / 0.3 * answer["points_per_board"]
    rates = {each["label"]: each["points_per_second"] / usual for each in answer["phases"]}
    assert rates == pytest.approx(shares, abs=0.06, rel=0.06)
    assert boards(answer) == pytest.approx(sum(shares.values()) * unit_s * 5 / 0.3, rel=0.02)


def test_a_long_schedule_tunes_once_for_each_level_and_shows_true_progress(monkeypatch):
    settings = settings_with(*({"time": 3 * n, "LATENCY__SCALE": 1 + n % 2} for n in range(1, 20)))
    monkeypatch.setattr(forecasting, "choose_strategy", tunings := Mock(wraps=choose_strategy))
    shown = []
    forecast(settings, Question("blind", duration_s=60), FREE, effort_s=1e-9, report=shown.append)
    assert tunings.call_count == 2
    assert shown == sorted(set(shown)) and shown[0] < 0.1 and shown[-1] == 1


def test_a_server_without_its_shortcut_is_predicted_to_be_slower():
    costs, question = Costs(server_request_s=20e-6), Question("blind")
    on, off = (
        forecast(
            settings_with(APP__MAX_BOARDS=100_000, APP__SHORTCUT=way), question, costs, effort_s=0.1
        )
        for way in ("on", "off")
    )
    assert off["limited_by"] == "server CPU"
    assert on["requests_per_second"] > 10 * off["requests_per_second"]


@pytest.mark.parametrize("size", [1, 100], ids=["one model", "models of several scales"])
def test_a_ramp_of_the_cap_earns_what_its_slots_have_time_for(size):
    ramp = {"time": 0, "over": 12, "APP__MAX_BOARDS": 30 * size}
    answer = predict(
        settings_with(ramp, APP__MAX_BOARDS=6 * size, LATENCY__SCALE=10), duration_s=12
    )
    # A second behind the cap, that is 16 slots on average, at 3 s a board. The last 28 are played
    # out from wherever they are.
    assert 16 * 12 / 3 < boards(answer) / size < 16 * 12 / 3 + 28


def test_a_step_at_time_0_is_in_force_before_the_first_request():
    step, ramp = {"time": 0, "APP__HANDLERS": 8}, {"time": 0, "over": 5, "LATENCY__SCALE": 3}
    settings = settings_with(step, ramp)
    assert (settings.handlers, settings.scale) == (8, 1)


def test_deals_that_were_turned_away_are_dropped_at_the_deadline():
    settings = settings_with(APP__MAX_BOARDS=30, APP__HANDLERS=1, APP__QUEUE=0)
    assert boards(predict(settings, duration_s=0.5)) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("ends_s", "is_cut_short"), [(20, False), (200, True)])
def test_an_outage_at_the_deadline_is_waited_out_only_if_it_ends_soon(ends_s, is_cut_short):
    changes = {"time": 5, "ERRORS__FLAG": "100%"}, {"time": ends_s, "ERRORS__FLAG": 0}
    answer = predict(settings_with(*changes), duration_s=10)
    assert bool(answer["notes"]) is is_cut_short
    assert answer["duration_s"] == pytest.approx(13 if is_cut_short else 21, abs=0.7)


def test_retries_are_named_as_the_limit_only_when_they_are():
    assert predict(settings_with(ERRORS__FLAG="60%"))["limited_by"] == "injected errors"
    assert predict(settings_with(ERRORS__FLAG="1%"))["limited_by"] == "injected latency"
    assert asking(700, count=5, timeout_s=0.2).limited_by == "timeouts"


def test_a_hedge_cuts_the_tail_for_a_few_more_requests():
    tail = "samples:100*9,5000"
    plain, hedged = asking(tail), asking(tail, hedge=Hedge(fixed_s=0.2))
    assert plain.phases_s["questions"] == pytest.approx(0.59, rel=0.15)
    assert hedged.phases_s["questions"] == pytest.approx(0.09 + 0.09 * 0.3 + 0.01 * 5, rel=0.15)
    assert hedged.requests_per_board - plain.requests_per_board == pytest.approx(0.1, abs=0.02)
    assert asking("0,100", hedge=Hedge(75)).requests_per_board == pytest.approx(3.25, abs=0.03)


def test_a_timeout_doubles_until_the_request_gets_through():
    stats = asking(700, count=20, timeout_s=0.2)
    assert stats.requests_per_board == 2 + 3
    assert stats.phases_s["questions"] == pytest.approx(0.2 + 0.015 + 0.4 + 0.03 + 0.7, abs=0.01)


def test_perfect_stays_perfect_under_everything_at_once():
    tails = {latency_variable(each): "p50=30,p99=900" for each in Endpoint}
    settings = parse_settings(tails | {"ERRORS__ALL": "30%", "APP__HANDLERS": 40, "APP__QUEUE": 60})
    answer = predict(settings, "perfect", duration_s=60, timeout_s=0.02, hedge=Hedge(50))
    assert (answer["perfect_share"], answer["notes"], answer["tracebacks"]) == (1, [], [])


def test_perfect_asks_less_of_a_server_with_few_handlers():
    few = parse_settings({"APP__HANDLERS": 64})

    def rate(tuned_for):
        choice = choose_strategy("perfect", tuned_for, workers=1, shards=1, boards=5)
        return Sampler(choice.load(few), few, Cluster(5), FREE).play(10).points_per_second

    assert rate(few) > 5 * rate(replace(few, handlers=None))


@pytest.mark.parametrize(
    ("change", "is_far"),
    [
        ({"LATENCY__SCALE": 1.1, "ERRORS__ALL": "5%", "LATENCY__SCORE": 0.1}, False),
        ({"LATENCY__HIT": 200}, True),
        ({"APP__HANDLERS": 500}, True),
        ({"APP__MAX_BOARDS": 6}, True),
        ({"ERRORS__HIT": "50%"}, True),
    ],
)
def test_only_a_large_change_calls_for_tuning(change, is_far):
    usual = parse_settings({})
    assert needs_retuning(usual, usual.changed(change)) is is_far


def test_hedges_as_people_type_them():
    assert list(map(parse_hedge, [" P99.9", "80 ms", "0.08s", "None"])) == [
        Hedge(99.9),
        *[Hedge(fixed_s=0.08)] * 2,
        None,
    ]
    for unclear in "95", "p100", "p0", "", "20,50ms", "-1ms":
        with pytest.raises(InputError, match="like p95"):
            parse_hedge(unclear)
