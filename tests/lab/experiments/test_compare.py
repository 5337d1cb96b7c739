import json
from pathlib import Path
from random import Random

import pytest
from click.testing import CliRunner

from sweep_core.errors import InputError
from sweep_lab.cli.compare import command
from sweep_lab.comparison.sides import Group
from sweep_lab.comparison.verdicts import Verdict, judge
from sweep_lab.results.files import write_result
from sweep_lab.results.metrics import SCORE
from sweep_lab.workloads.run.result import RunResult
from tests.lab.experiments.made_up import experiment, summary_of

PLAN = "[vary]\nLATENCY__HIT = [10, 50]"
A_RUN = {
    "strategy": "perfect",
    "solver": "auto",
    "workers": 1,
    "boards_outstanding": 5,
    "servers": ["http://127.0.0.1:1"],
    "settings": {},
    "score_difference": 0,
    "faults": {},
}


def compared(*arguments):
    done = CliRunner().invoke(
        command, ["a", "b", "--json", *arguments], standalone_mode=False, catch_exceptions=False
    )
    return done.return_value, json.loads(done.stdout)


def verdicts(comparison, metric="points_per_second"):
    return [change["verdict"] for change in comparison["changes"] if change["metric"] == metric]


def save_run(folder, rate, seconds=10, wobble=20, **others):
    Path(folder).mkdir(parents=True)
    summary = summary_of(rate, **A_RUN | others)
    write_result(Path(folder, "summary.json"), "run", summary)
    rows = [
        f"{t},{rate + wobble * (-1) ** (t // 2)},35,{summary['p99_ms']}" for t in range(seconds)
    ]
    sliver = f"{seconds - 0.99},80000,35,52"
    heading = "t_s,points_per_second,p50_ms,p99_ms"
    Path(folder, "timeline.csv").write_text("\n".join([heading, *rows, sliver]))


@pytest.mark.parametrize(
    ("rate", "verdict", "code"),
    [(2000, "same", 0), (1940, "within tolerance", 0), (1700, "worse", 4), (2300, "better", 0)],
)
def test_experiments_are_compared_setting_by_setting(rate, verdict, code):
    experiment(PLAN, lambda _: 2000, "a")
    reordered = PLAN.replace("10, 50", "50, 10, 90")
    experiment(reordered, lambda s: rate if s["LATENCY__HIT"] == "50" else 2000, "b")
    exit_code, comparison = compared()
    assert (exit_code, verdicts(comparison)) == (code, ["same", verdict])
    assert comparison["notes"] == ["Only in the candidate, and so not compared: LATENCY__HIT=90."]
    assert compared("--tolerance", "20%")[0] == 0


def test_a_candidate_that_ended_badly_or_is_unfinished_cannot_pass():
    experiment(PLAN, lambda _: 2000, "a")
    experiment(PLAN, lambda _: 2000, "b", bad=lambda _, repeat: repeat == 1)
    assert compared()[0] == 5
    for trial in Path("b/trials").glob("*-1.json"):
        trial.unlink()
    code, comparison = compared()
    assert code == 5
    assert comparison["obstacles"] == ["The candidate is unfinished: 2 trials did not run."]


@pytest.mark.parametrize(
    ("candidate", "verdict", "code", "strictly"),
    [
        ({"rate": 1000}, "worse", 4, 4),
        ({"rate": 1890}, "unclear", 0, 5),
        ({"rate": 1500, "wobble": 1200}, "unclear", 0, 5),
        ({"rate": 1000, "wobble": 1500}, "suspect", 5, 5),
        ({"rate": 1000, "seconds": 2}, "unknown", 5, 5),
    ],
)
def test_single_runs_are_judged_by_their_own_noise(candidate, verdict, code, strictly):
    save_run("a", 2000)
    save_run("b", **candidate)
    exit_code, comparison = compared()
    assert (exit_code, verdicts(comparison), compared("--strict")[0]) == (code, [verdict], strictly)
    assert comparison["notes"][-1].startswith("A single run")


def test_a_run_fails_on_errors_and_on_latency_only_if_asked():
    save_run("a", 2000)
    save_run("b", 2000, p99_ms=90, errors=200)
    code, comparison = compared()
    assert (code, comparison["regressions"], verdicts(comparison, "error_rate")) == (
        4,
        1,
        ["worse"],
    )
    assert compared("--gate", "p99_ms")[0] == 4
    assert compared("--gate", "p50_ms")[0] == 0
    with pytest.raises(InputError, match="--gate is one of"):
        compared("--gate", "p98_ms")


def test_one_stall_in_a_single_run_is_no_regression():
    save_run("a", 2000)
    save_run("b", 2000)
    write_result(Path("b/summary.json"), "run", summary_of(2000, **A_RUN, p99_ms=70))
    assert verdicts(compared("--gate", "p99_ms")[1], "p99_ms") == ["unclear"]


def test_a_folder_of_runs_is_their_repeats_unless_their_settings_differ():
    for folder, rate in {"a": 2000, "a/2": 2010, "b/1": 1850, "b/2": 1860, "b/3": 1855}.items():
        save_run(folder, rate)
    code, comparison = compared()
    assert (code, comparison["changes"][0]["runs"]) == (4, [2, 3])
    save_run("b/4", 1850, strategy="blind")
    with pytest.raises(InputError, match="differ in strategy"):
        compared()


def noisy_runs(rng, rate, runs):
    """Seconds that resemble their neighbours, in runs that differ by 2% among themselves."""
    group = Group({}, {})
    for _ in range(runs):
        level, wander, rates = rng.gauss(rate, 0.02 * rate), 0, []
        for _ in range(30):
            wander = 0.6 * wander + rng.gauss(0, 0.06 * rate)
            rates.append(level + wander)
        timeline = [{"t_s": t, SCORE.key: each} for t, each in enumerate(rates, 1)]
        group.sound.append(
            RunResult.read(summary_of(sum(rates) / 30, planned_duration_s=30), timeline)
        )
    return group


@pytest.mark.parametrize("runs", [1, 3])
def test_noise_rarely_passes_for_a_change_and_a_real_loss_is_found(runs):
    rng = Random(runs)

    def share_worse(rate):
        pairs = ((noisy_runs(rng, 2000, runs), noisy_runs(rng, rate, runs)) for _ in range(300))
        return (
            sum(judge(*pair, SCORE, 0.95, 0, True).verdict is Verdict.WORSE for pair in pairs) / 300
        )

    assert share_worse(2000) <= 0.03
    assert share_worse(1500) >= 0.95
