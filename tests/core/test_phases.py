"""Phases and recovery, from made-up seconds."""

import gc
from collections import Counter

import numpy as np
import pytest

from sweep_core.settings import Change
from sweep_core.stats.histogram import Histogram
from sweep_core.stats.phases import SECONDS_KEPT, PhaseRecorder, overall_recovery
from sweep_core.stats.recovery import Baseline, Second
from sweep_core.stats.requests import Outcome, RequestStats

SLOW = {"wait_s": 0.3}


def change(time_s, label="", over_s=0):
    return Change(time_s, {"LATENCY__SCALE": "2"}, over_s, label)


def add(recorder, end_s, changes, served=100, failed=0, wait_s=0.03, points=None, span_s=1):
    requests = RequestStats()
    requests.row("tea", Outcome.OK).latency.record_many(np.broadcast_to(wait_s, served))
    requests.row("tea", Outcome.FAILED).latency.record_many([0] * failed)
    recorder.add(end_s, span_s, requests, requests.answered().latency, changes, points)


def phases_of(changes, seconds=30, steady_from_s=1, **unusual):
    """`unusual` gives the arguments of `add` for the seconds from one time to another: `s10_20`."""
    recorder = PhaseRecorder()
    spans = {range(*map(int, name[1:].split("_"))): each for name, each in unusual.items()}
    for second in range(seconds):
        its = next((each for span, each in spans.items() if second in span), {})
        add(recorder, second + 1, changes, **{"points": 50} | its)
    return recorder.phases(changes, seconds, steady_from_s)


def verdicts(phases):
    return [(each["recovery"], each["recovery_s"]) for each in phases[1:]]


def test_steps_and_ramps_divide_a_test_and_nothing_else_does():
    changes = [change(10.02, "a"), change(10.03, "b"), change(15, "up", 5), change(20, "down", 4)]
    found = [(p["label"], p["from_s"], p["to_s"], p["is_ramp"]) for p in phases_of(changes)]
    assert found == [
        ("start", 0, 10.02, False),
        ("a; b", 10.02, 15, False),
        ("up", 15, 20, True),
        ("down", 20, 24, True),
        ("after down", 24, 30, False),
    ]
    assert phases_of([]) == [] and overall_recovery([]) == (None, None)
    [whole] = phases_of([change(0, "all along", 40)])
    assert (whole["label"], whole["to_s"], whole["is_ramp"]) == ("all along", 30, True)


@pytest.mark.parametrize("time_s", [9.95, 10.05, 10.7])
def test_no_second_of_a_change_counts_in_the_phase_before(time_s):
    brownout = {"served": 30, "failed": 10, "points": 5, **SLOW}
    before, after = phases_of([change(time_s)], s10_30=brownout)
    keys = "requests", "served_per_second", "points_per_second", "error_rate", "p99_ms"
    assert [before[key] for key in keys] == pytest.approx([1000, 100, 50, 0, 30], rel=0.001)
    assert [after[key] for key in keys] == pytest.approx([800, 30, 5, 0.25, 300], rel=0.001)


def test_percentiles_are_exact_over_a_long_test_that_keeps_few_histograms():
    def histograms():
        return sum(isinstance(each, Histogram) for each in gc.get_objects())

    rng, recorder, changes = np.random.default_rng(1), PhaseRecorder(), [change(200), change(500)]
    whole, at_first = [Histogram() for _ in range(3)], histograms()
    for second in range(600):
        phase = (second >= 200) + (second >= 500)
        whole[phase].record_many(waits_s := rng.exponential(0.01 * (1 + phase), 100))
        heard_of = [each for each in changes if each.time_s + 30 < second]
        add(recorder, second + 1, heard_of, wait_s=waits_s)
    assert histograms() - at_first <= SECONDS_KEPT + 3
    assert [(p["p50_ms"], p["p99_ms"]) for p in recorder.phases(changes, 600, 1)] == [
        (each.percentile_ms(50), each.percentile_ms(99)) for each in whole
    ]


def test_replies_after_the_end_count_in_the_last_phase_but_not_in_its_rate():
    recorder, changes = PhaseRecorder(), [change(1)]
    add(recorder, 1, changes)
    add(recorder, 2, changes)
    add(recorder, 2, changes, span_s=0, wait_s=0.002)
    last = recorder.phases(changes, 2, 1)[1]
    assert (last["requests"], last["served_per_second"], last["p50_ms"]) == (200, 100, 2)


TAIL = {"wait_s": np.array([0.03] * 95 + [0.5] * 5)}


@pytest.mark.parametrize("trouble", [SLOW, TAIL, {"served": 50}, {"failed": 5}, {"points": 0}])
def test_each_signal_alone_delays_recovery(trouble):
    phases = phases_of([change(10), change(15)], s10_19=trouble)
    assert verdicts(phases) == [("not recovered", None), ("recovered", 4)]
    assert overall_recovery(phases) == ("recovered", 4)


@pytest.mark.parametrize(
    ("unusual", "overall"),
    [
        ({}, ("never degraded", 0)),
        ({"s10_30": {"served": 200, "wait_s": 0.001}}, ("never degraded", 0)),
        ({"s10_30": {"served": 97, "wait_s": 0.032}}, ("never degraded", 0)),
        ({"s10_15": SLOW}, ("recovered", 0)),
        ({"s10_11": SLOW}, ("recovered", 1)),
        ({"s10_17": SLOW, "s24_25": SLOW}, ("recovered", 2)),  # a hiccup
        ({"s10_16": SLOW, "s19_22": SLOW}, ("recovered", 7)),  # a relapse
        ({"s10_27": SLOW}, ("recovered", 12)),
        ({"s10_28": SLOW}, ("not recovered", None)),  # two good seconds are not staying there
        ({"s10_30": {"served": 0}}, ("not recovered", None)),
        ({"s10_30": {"served": 90}}, ("not recovered", None)),
    ],
)
def test_the_verdicts(unusual, overall):
    assert overall_recovery(phases_of([change(10), change(15)], **unusual)) == overall


@pytest.mark.parametrize(
    "phases",
    [
        lambda: phases_of([change(3)]),
        lambda: phases_of([change(28)]),
        lambda: phases_of([change(0, over_s=10)]),
        lambda: phases_of([change(10)], steady_from_s=None),
        lambda: phases_of([change(10)], s0_10={"served": 0}),
    ],
)
def test_recovery_is_unknown_without_a_steady_start_or_enough_seconds(phases):
    assert overall_recovery(phases()) == ("unknown", None)


def test_a_stall_at_a_low_rate_is_seen_and_a_chance_silence_is_not():
    def at_a_trickle(**unusual):
        spans = {f"s{n}_{n + 1}": {"served": (1, 4, 1)[n % 3]} for n in range(30)}
        return overall_recovery(phases_of([change(10)], **unusual, **spans))

    assert at_a_trickle(s25_30={"served": 0}) == ("not recovered", None)
    assert at_a_trickle(s10_15={"served": 0}) == ("recovered", 5)
    assert at_a_trickle(s20_22={"served": 0}) == ("never degraded", 0)


def test_a_harmless_change_soon_after_does_not_erase_the_time_to_recover():
    phases = phases_of([change(10), change(15), change(18)], s10_17=SLOW)
    assert overall_recovery(phases) == ("recovered", 2)


def test_a_first_phase_whose_queue_grows_is_no_baseline():
    growing = {f"s{n}_{n + 1}": {"wait_s": 0.2 * (n + 1)} for n in range(30)}
    assert overall_recovery(phases_of([change(6)], **growing)) == ("unknown", None)


def test_the_time_to_recover_counts_from_a_ramp_s_end():
    changes = [change(10), change(12, over_s=8)]
    assert overall_recovery(phases_of(changes, s10_22=SLOW)) == ("recovered", 2)
    early = phases_of(changes, s10_15=SLOW)
    assert verdicts(early)[1:] == [("recovered", 3), ("never degraded", 0)]
    assert overall_recovery(early) == ("recovered", 0)


def noisy_seconds(rng, count, slowdown=1, error_share=0.01):
    """Poisson numbers of requests and boards, with a long tail and some errors."""
    for second in range(count):
        ended = rng.poisson(200 / slowdown)
        failed, points = rng.binomial(ended, error_share), 250 * rng.poisson(11 / slowdown)
        waits_ms = np.sort(slowdown * rng.lognormal(3.4, 1.1, ended))
        p50, p99 = waits_ms[ended // 2], waits_ms[int(0.99 * ended)]
        yield Second(second + 1, 1, ended, ended - failed, failed, p50, p99, points)


def test_noise_is_no_degradation_and_hides_none_that_matters():
    rng, found = np.random.default_rng(0), Counter()
    for _ in range(100):
        baseline = Baseline(list(noisy_seconds(rng, 19)))
        for name, worse in {"same": (), "slower": (1.5,), "failing": (1, 0.05)}.items():
            found[name, baseline.judge(list(noisy_seconds(rng, 30, *worse)), 0)[0]] += 1
    assert found["same", "never degraded"] >= 98
    assert min(found["slower", "not recovered"], found["failing", "not recovered"]) >= 98


@pytest.mark.parametrize("seed", range(8))
def test_judging_every_second_gives_what_judging_once_does(seed):
    rng, changes = np.random.default_rng(seed), [change(time_s) for time_s in (12, 45, 50)]
    levels = np.repeat([100] * 4 + list(rng.choice([100, 100, 100, 88, 40, 0], 26)), 3)
    served, live = rng.binomial(levels, 0.97).tolist(), PhaseRecorder()
    for now_s in range(1, len(served) + 1):
        heard = [each for each in changes if each.time_s + 2 < now_s]
        add(live, now_s, heard, served[now_s - 1])
        so_far = live.phases(heard, now_s, 1)
        if now_s % 10 == 0:
            once = PhaseRecorder()
            for second in range(now_s):
                add(once, second + 1, heard, served[second])
            assert verdicts(so_far) == verdicts(once.phases(heard, now_s, 1))
