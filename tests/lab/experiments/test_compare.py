import json
from pathlib import Path
from random import Random

import pytest
from click.testing import CliRunner

from sweep_core.errors import InputError
from sweep_lab.cli.compare import command
from sweep_lab.comparison import compare
from sweep_lab.comparison.sides import Group
from sweep_lab.comparison.verdicts import Verdict, judge
from sweep_lab.experiments.result import rebuild_report
from sweep_lab.results.files import write_result
from sweep_lab.results.metrics import SCORE
from sweep_lab.results.result import UnsavedResultError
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


@pytest.mark.parametrize(
    ("key", "figure"),
    [
        *(("points_per_second", each) for each in ("NaN", "Infinity", "1e999", "1e300", "9" * 400)),
        ("p99_ms", "-1"),
        ("errors", "-5"),
        ("perfect_share", "1.5"),
        ("duration_s", "0"),
    ],
    ids=lambda text: text[:20],
)
def test_an_impossible_figure_earns_no_verdict_and_no_report(key, figure):
    save_run("a", 2000)
    save_run("b", 2000, **{key: "FIGURE"})
    experiment("repeats = 1", lambda _: 2000, "c")
    trial = json.loads((trial_file := Path("c/trials/0000-0.json")).read_text())
    trial_file.write_text(json.dumps(trial | {"summary": trial["summary"] | {key: "FIGURE"}}))
    for path in (Path("b/summary.json"), trial_file):
        path.write_text(path.read_text().replace('"FIGURE"', figure))
        with pytest.raises(InputError, match="damaged"):
            compare(Path("a"), Path(path.parts[0]), 0.05)
        with pytest.raises(InputError, match="damaged"):
            rebuild_report(Path(path.parts[0]))


def test_a_timeline_may_be_cut_by_a_crash_but_holds_no_impossible_figure():
    save_run("a", 2000)
    save_run("b", 1000)
    whole = (timeline := Path("b/timeline.csv")).read_text()
    timeline.write_text(f"{whole}\n11,10" + "\0" * 200_000)
    assert compared()[0] == 4
    timeline.write_text(whole.replace(",35,", ",nan,", 1))
    with pytest.raises(InputError, match=r"timeline\.csv is damaged: nan"):
        compared()


def test_a_candidate_that_alone_fails_a_threshold_cannot_pass():
    refusing = {"thresholds": [{"expression": "refused_rate<5%", "value": 0.9, "passed": False}]}
    experiment("rate = 5", lambda _: 50, "a")
    experiment("rate = 5", lambda _: 50, "b", others=lambda _: refusing)
    code, comparison = compared()
    assert (code, "refused_rate<5%" in comparison["obstacles"][0]) == (5, True)
    assert compare(Path("b"), Path("b"), 0.05).exit_code == 0


@pytest.mark.parametrize(
    ("candidate", "shown"),
    [({"wobble": 1500}, "suspect -50.0%"), ({"seconds": 2}, "unknown -50.0%")],
)
def test_a_change_that_cannot_be_judged_is_not_drawn_as_no_change(candidate, shown):
    save_run("a", 2000)
    save_run("b", 1000, **candidate)
    axes = compare(Path("a"), Path("b"), 0.05).page().sections[0].figures[0].axes[0]
    assert axes.get_legend_handles_labels()[1][0].startswith(shown.split()[0])
    assert [label.get_text() for label in axes.child_axes[0].get_yticklabels()] == [shown]


def test_a_page_replaces_only_our_own_and_the_comparison_is_not_lost():
    experiment("repeats = 1", lambda _: 500, "a", bad=lambda *_: True)
    sides, page = (Path("a"), Path("a"), 0.05), Path("page.html")
    for _ in range(2):
        result = compare(*sides, html=page)
    page.write_text(notebook := f"<title>My notes</title>{result._repr_html_()}")
    with pytest.raises(UnsavedResultError, match="is no report of Sweepfarm's") as raised:
        compare(*sides, html=page)
    assert (page.read_text(), raised.value.result) == (notebook, result)
