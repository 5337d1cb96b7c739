import csv
import json
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest
from scipy import stats

from sweep_core.errors import InputError
from sweep_lab.experiments.charts.scenarios import scenario_chart
from sweep_lab.experiments.curves import Measured, by_point
from sweep_lab.experiments.result import ExperimentResult, rebuild_report
from sweep_lab.experiments.scenarios import differences, what_it_sets
from tests.lab.experiments.made_up import experiment, plan_of

TWO = "[scenario.usual]\n[scenario.other]\nworkers = 2"


def store_of(before, after, key="points_per_second", top="", **keywords):
    """An experiment whose two scenarios have these figures, one for each repeat."""
    store = experiment(f"repeats = {len(before)}\n{top}", lambda _: 500, **keywords)
    return with_figures(store, key, before, after)


def with_figures(store, key, *by_point):
    for (point, repeat), trial in store.trials.items():
        setattr(trial.result, key, by_point[point][repeat])
    return store


def main_difference(store):
    return next(differences(store.design, by_point(store)))


def test_a_scenario_is_laid_over_the_plan_and_goes_through_every_sweep():
    plan = plan_of(
        "workers = 3\n[Scenario.Usual]\n[Scenario.'p99.9']\nWorkers = 1\n Hedge = 'P95'\n"
        "[vary]\nLATENCY__HIT = [5, 50]"
    )
    assert [point.label for point in plan.design.points] == [
        f"scenario={name}, LATENCY__HIT={ms}" for name in ("Usual", "p99.9") for ms in (5, 50)
    ]
    assert [setup.workload.workers for setup in plan.setups] == [3, 3, 1, 1]
    assert [what_it_sets(plan.design, Measured(p, None)) for p in plan.design.points[::2]] == [
        ["workers=3"],
        ["workers=1", "hedge=p95"],
    ]


def test_a_copy_of_the_baseline_gets_trials_of_its_own():
    assert plan_of("[scenario.a]\n[scenario.again]").design.trials == 6


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[scenario]\nworkers = 2", "a table with a name"),
        ("[[scenario]]\nname = 'a'", "a table with a name"),
        ("[scenario.a]\n[scenario.' A']", "another scenario has this name"),
        ('[scenario."\\u001b"]', r"\[scenario\.\\x1b\]: a label is"),
        ("[scenario.p99.9]", "goes in quotes"),
        ("[scenario.a]\nrepeats = 2", r"\[scenario\.a\]: repeats is the whole plan's"),
        ("[scenario.a]\nworkers = [1, 2]", r"\[scenario\.a\]: workers has a list"),
        ("[scenario.a]\n[scenario.b]\nwokers = 2", r"\[scenario\.b\]: .*did you mean workers"),
        ("[scenario.a]\n[scenario.b]\nLATENCY__HIT = 'x'", r"\[scenario\.b\]: LATENCY__HIT='x'"),
        ("[scenario.a]\nworkers = 1\n[vary]\nworkers = [2]", r"both under \[vary\] and in"),
        ("repeats = 5001\n[scenario.a]\n[scenario.b]", "10,002 trials"),
    ],
)
def test_a_bad_scenario_is_refused_by_name(text, cause):
    with pytest.raises(InputError, match=rf"plan\.toml: .*{cause}"):
        plan_of(text)


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([100, 102, 98], [120, 123, 117], "better"),
        ([100, 102, 98], [80, 83, 77], "worse"),
        ([100, 102, 98], [150, 90, 135], "no clear difference"),
        ([100, 100, 100], [100, 100, 100], "no clear difference"),
        ([100, 200, 300], [90, 191, 289], "worse"),  # the seeds differ more than the scenarios do
        ([100], [900], "cannot be judged"),
    ],
)
def test_a_verdict_follows_the_paired_interval(before, after, verdict):
    found = main_difference(store_of(before, after, top=TWO))
    assert found.verdict == verdict
    if len(set(before)) > 1:
        assert found.interval == pytest.approx(stats.ttest_rel(after, before).confidence_interval())


@pytest.mark.parametrize(
    ("after", "verdict"), [(30, "better"), (70, "worse"), (50.5, "no clear difference")]
)
def test_a_lower_latency_is_better_and_a_step_of_the_histogram_is_no_difference(after, verdict):
    store = store_of(
        [50] * 3, [after] * 3, "p99_ms", f"rate = 5\n{TWO.replace('workers', 'shards')}"
    )
    assert main_difference(store).verdict == verdict


@pytest.mark.parametrize(
    ("failing", "after", "judgement"),
    [
        ("other", 200, "cannot be judged: it is failing (40% of requests failed)"),
        ("other", 100, "cannot be judged: it is failing (40% of requests failed)"),
        ("other", 50, "worse"),
        ("usual", 50, "cannot be judged: the baseline is failing (40% of requests failed)"),
        ("usual", 200, "better"),
    ],
)
def test_failing_never_wins_a_comparison(failing, after, judgement):
    def others(settings):
        return {"errors": 8000 * (settings["scenario"] == failing)}

    store = store_of([100] * 3, [after] * 3, top=TWO, others=others)
    assert main_difference(store).judgement == judgement


def test_a_trial_without_its_partner_is_in_no_difference():
    store = store_of([100, 900, 104], [50, 1, 52], top=TWO)
    del store.trials[1, 1]
    found = main_difference(store)
    assert (found.pairs, found.baseline, found.mean, found.difference) == (2, 102, 51, -51)
    verdicts = scenario_chart(store.design, by_point(store), [found]).axes[2]
    assert verdicts.texts[-1].get_text().endswith("from only 2 repeats")
    del store.trials[1, 0], store.trials[0, 2]
    assert main_difference(store).judgement.startswith("cannot be judged: no repeat")


def test_noise_passes_for_a_difference_one_time_in_twenty():
    store, rng, verdicts = experiment(TWO, lambda _: 500), Random(1), []
    for _ in range(1000):
        seeds = [rng.gauss(500, 50) for _ in range(3)]
        sides = ([rng.gauss(mean, 10) for mean in seeds] for _ in range(2))
        verdicts.append(main_difference(with_figures(store, "points_per_second", *sides)).verdict)
    assert 930 < verdicts.count("no clear difference") < 970


def test_with_vary_each_scenario_has_a_curve_and_is_compared_at_each_level():
    rates = {("usual", "5"): 900, ("usual", "50"): 500, ("other", "5"): 990, ("other", "50"): 250}
    plan = f"{TWO}\n[vary]\nLATENCY__HIT = [5, 50]"
    result = ExperimentResult.of(
        experiment(plan, lambda s: rates[s["scenario"], s["LATENCY__HIT"]])
    )
    assert [(d.given, d.share, d.verdict) for d in result.differences[:2]] == [
        ("LATENCY__HIT=5", "+10%", "better"),
        ("LATENCY__HIT=50", "-50%", "worse"),
    ]
    assert all(each.startswith("LATENCY__HIT") for each in result.findings["effects"])
    (curves,) = result.page().sections[0].figures
    assert curves.axes[0].get_legend_handles_labels()[1] == ["scenario=usual", "scenario=other"]


def test_every_output_has_the_verdict_and_keeps_a_user_s_name_as_text():
    name = "=<b>$x$ & y"
    plan = f'title = "a\\u0001b"\n[scenario.usual]\n[scenario."{name}"]\nhedge = "p95"'
    store = experiment(plan, lambda settings: 1000 if settings["hedge"] else 2000)
    page = rebuild_report(Path("out")).read_text()
    assert "<td>worse</td>" in page
    assert "<b>" not in page
    lines = ExperimentResult.of(store).describe().splitlines()
    assert f"{name} -1,000 -50% -1,000 to -1,000 worse" in [" ".join(s.split()) for s in lines]

    stored = json.loads(Path("out/summary.json").read_text())["differences"][0]
    assert (stored["scenario"], stored["interval"]) == (name, [-1000, -1000])
    with Path("out/differences.csv").open() as one, Path("out/results.csv").open() as other:
        row, trial = next(csv.DictReader(one)), list(csv.DictReader(other))[-1]
    assert (row["scenario"], float(row["high"]), row["verdict"]) == (f"'{name}", -1000, "worse")
    assert (trial["scenario"], trial["hedge"]) == (f"'{name}", "p95")

    texts = set(ElementTree.parse("out/charts/scenarios.svg").getroot().itertext())
    assert {"Score by scenario", name, "hedge=p95", "baseline", "worse: -50%"} <= texts
    assert Path("out/charts/scenarios.png").read_bytes().startswith(b"\x89PNG")
    Path("out/charts/scenarios.svg").write_text("mine")
    with pytest.raises(InputError, match="is no picture"):
        rebuild_report(Path("out"))
