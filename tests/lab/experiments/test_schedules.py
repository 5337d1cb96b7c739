"""What an experiment says of trials whose settings changed as they ran."""

import pytest

from sweep_core.settings import Change
from sweep_lab.experiments.report import charts_to_paste
from sweep_lab.experiments.result import ExperimentResult
from tests.lab.experiments.made_up import experiment

BROWNOUT = """
[scenario.steady]
[[scenario.brownout.schedule]]
time = 4
label = "slow"
LATENCY__SCALE = 5
"""
RAMP = "repeats = 1\nLATENCY__HIT = 10\n[[schedule]]\ntime = 2\nover = 8\nLATENCY__HIT = 90"


def timeline(rate_at):
    """Ten whole seconds, between the slivers of a run's start and end."""
    seconds = [{"t_s": t_s, "points_per_second": rate_at(t_s)} for t_s in range(1, 11)]
    return [
        {"t_s": 0.01, "points_per_second": 0},
        *seconds,
        {"t_s": 10.2, "points_per_second": 9e4},
    ]


def phase(label, from_s, to_s, rate, recovery=None, recovery_s=None):
    figures = dict.fromkeys(["served_per_second", "error_rate", "p50_ms", "p99_ms"])
    times = {"label": label, "from_s": from_s, "to_s": to_s, "is_ramp": False}
    return (
        times
        | figures
        | {"points_per_second": rate, "recovery": recovery, "recovery_s": recovery_s}
    )


def brownout(*recoveries):
    store = experiment(f"repeats = {len(recoveries)}{BROWNOUT}", lambda _: 500)
    for (point, repeat), trial in store.trials.items():
        result, slow = trial.result, 100 * (repeat + 1) if point else 900
        result.timeline = timeline(lambda t_s, slow=slow: 900 if t_s <= 4 else slow)
        if point:
            result.changes = [Change(4, {"LATENCY__SCALE": "5"}, label="slow")]
            result.phases = [
                phase("start", 0, 4, 900),
                phase("slow", 4, 10, slow, *recoveries[repeat]),
            ]
            result.recovery, result.recovery_s = recoveries[repeat]
    return store, ExperimentResult.of(store)


@pytest.mark.parametrize(
    ("second", "mean_s", "words"),
    [
        (("recovered", 4), 3, "recovered in 2 of 2 trials, after 2 to 4 s."),
        (
            ("not recovered", None),
            None,
            "recovered in 1 of 2 trials, after 2 s; not recovered in 1 of 2 trials.",
        ),
    ],
)
def test_a_trial_that_never_recovered_is_not_averaged_away(second, mean_s, words):
    _, result = brownout(("recovered", 2), second)
    assert [point["recovery"] and point["recovery"]["mean_s"] for point in result.points] == [
        None,
        mean_s,
    ]
    assert result.points[1]["phases"][1]["recovery_s"] == mean_s
    assert result.findings["recovery"] == [f"Recovery with scenario=brownout: {words}"]


def test_phases_and_the_timeline_are_means_over_the_trials_beside_the_baseline():
    store, result = brownout(("recovered", 2), ("recovered", 2))
    lines = [line.split() for line in result.describe().splitlines()]
    assert ["scenario=brownout", "slow", "in", "2", "s", "4-10", "150"] in [
        line[:7] for line in lines
    ]
    charts = charts_to_paste(store, result)
    assert "LATENCY__SCALE=5 at 4 s" in [t.get_text() for t in charts["scenarios"].axes[0].texts]
    axes = charts["timeline"].axes[0]
    drawn = {line.get_label(): list(line.get_ydata()) for line in axes.lines}
    assert drawn["mean of 2 trials"] == [900] * 4 + [150] * 6
    assert drawn["scenario=steady"] == [900] * 10
    assert [(text.get_text(), text.xy[0]) for text in axes.texts] == [("slow", 4)]


def test_one_ramped_run_gives_the_curve_against_latency():
    store = experiment(RAMP, lambda _: 500, others=lambda _: {"settings": {"LATENCY__HIT": "10"}})
    (trial,) = store.trials.values()
    trial.result.changes = [Change(2, {"LATENCY__HIT": "90"}, over_s=8)]
    trial.result.timeline = timeline(lambda t_s: 1000 - t_s)
    charts = charts_to_paste(store, ExperimentResult.of(store))
    _, dots = charts["ramp"].axes[0].lines
    assert dots.get_xydata().tolist() == [[10 * t_s - 15, 1000 - t_s] for t_s in range(3, 11)]
