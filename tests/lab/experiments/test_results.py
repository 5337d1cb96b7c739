import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner
from scipy import stats

from sweep_core.errors import InputError
from sweep_lab.cli.report import command as report
from sweep_lab.experiments.curves import by_point, families
from sweep_lab.experiments.estimates import difference, estimate
from sweep_lab.experiments.result import ExperimentResult, rebuild_report
from sweep_lab.experiments.store import Store, open_store
from sweep_lab.experiments.summary import summarise
from sweep_lab.results.metrics import SCORE
from tests.lab.experiments.made_up import experiment, plan_of

LATENCIES = "target = 2000\n[vary]\nLATENCY__HIT = [200, 10, 50]\nLATENCY__SCORE = [0, 9]"


def by_latency(settings):
    return 240_000 / (40 + float(settings["LATENCY__HIT"]))


def test_intervals_agree_with_scipy():
    before, after = [10.0, 12.5, 11.1], [14.0, 19.2, 15.5, 17.0]
    alone = stats.ttest_1samp(before, 0).confidence_interval()
    welch = stats.ttest_ind(after, before, equal_var=False).confidence_interval()
    assert estimate(before).interval == pytest.approx(alone)
    assert difference(estimate(before), estimate(after)).interval == pytest.approx(welch)
    assert difference(estimate([1.0]), estimate(after)).interval is None


def test_the_findings_say_what_matters_and_what_the_target_needs():
    found = summarise(experiment(LATENCIES, by_latency)).findings
    assert found["overview"][0].startswith("The best score was 4,800 ± 24.8 points a second")
    assert found["overview"][1] == "The score was limited by injected latency throughout."
    assert found["effects"][0].endswith(
        "from 10 to 200 takes the score from 4,800 to 1,000 (-79%)."
    )
    assert found["effects"][-1].startswith("Not told apart from the noise: LATENCY__SCORE")
    assert "reached at 4 of 6 settings" in found["target"][0]
    assert "of at most about 80 ms, interpolated between 50 and 200" in found["target"][1]


@pytest.mark.parametrize(
    ("most", "finding"),
    [(4, "is at 4: past it"), (1, "is at 1 or below"), (99, "has no knee up to 16")],
)
def test_the_knee_is_where_more_stops_paying(most, finding):
    plan = "[vary]\nworkers = [1, 2, 4, 8, 16]"
    store = experiment(plan, lambda settings: 1000 * min(int(settings["workers"]), most))
    assert finding in summarise(store).findings["overview"][2]


def test_at_a_dictated_rate_the_result_is_latency():
    plan = "target = 70\n[vary]\nrate = [100, 200]"
    store = experiment(plan, lambda settings: float(settings["rate"]))
    for trial in store.trials.values():
        trial.result.p99_ms = [50, 90][trial.point]
    found = summarise(store).findings
    assert found["overview"][0] == "The best p99 latency was 50 ± 0 ms, with rate=100."
    assert found["target"][1].startswith("The target needs rate of at most about 150,")


def test_a_trial_that_ended_badly_is_shown_and_in_no_mean():
    summary = summarise(experiment("repeats = 3", lambda _: 500, bad=lambda _, repeat: repeat == 1))
    (point,) = summary.points
    assert (point["points_per_second"]["mean"], point["trials"], point["left_out"]) == (500, 2, 1)
    assert "workers were lost" in summary.warnings[0]
    with Path("out/results.csv").open() as file:
        assert [row["sound"] for row in csv.DictReader(file)] == ["True", "False", "True"]


def test_a_varied_setting_keeps_its_column_from_a_result_of_the_same_name():
    experiment("repeats = 1\n[vary]\nboards = [2]", lambda _: 500)
    with Path("out/results.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (next(iter(row)), row["boards"], row["result_boards"]) == ("boards", "2", "100")


def test_a_changed_plan_gets_a_folder_of_its_own_and_each_resumes_its_own():
    first = experiment(LATENCIES, by_latency)
    table = Path("out/results.csv").read_bytes()
    second = experiment(LATENCIES.replace("200,", "300,"), by_latency)
    assert second.folder.parent == first.folder == Path("out")
    assert Path("out/results.csv").read_bytes() == table
    for earlier in (first, second):
        (earlier.folder / "trials/0005-2.json").unlink()
        del earlier.trials[5, 2]
        with open_store(replace(earlier.design, title="Renamed"), Path("out")) as store:
            assert (store.folder, store.trials) == (earlier.folder, earlier.trials)
            assert store.rows() == earlier.rows()
    with open_store(first.design, Path("out"), fresh=True) as store:
        assert len(store.pending) == 18
    assert not store.folder.exists()

    shutil.copy(second.folder / "trials/0000-0.json", "out/trials")
    with pytest.raises(InputError, match="another plan"):
        Store.read(Path("out"))


def test_an_experiment_runs_once_at_a_time():
    design = plan_of("repeats = 3").design
    with (
        open_store(design, None),
        pytest.raises(InputError, match="already running"),
        open_store(design, None),
    ):
        pass


@pytest.mark.parametrize(
    ("edit", "cause"), [({"format_version": 2}, "format version 2"), ({"summary": 3}, "damaged")]
)
def test_a_newer_or_damaged_file_is_refused(edit, cause):
    experiment("repeats = 3", lambda _: 500)
    trial = Path("out/trials/0000-0.json")
    trial.write_text(json.dumps(json.loads(trial.read_text()) | edit))
    with pytest.raises(InputError, match=cause):
        rebuild_report(Path("out"))


def test_a_report_is_written_though_every_trial_ended_badly():
    experiment(LATENCIES, by_latency, bad=lambda *_: True)
    assert "for ending badly: 18 trials" in rebuild_report(Path("out")).read_text()


def chart_texts(store):
    """The legend and the notes of each chart of the main figure."""
    axes = [figure.axes[0] for figure in ExperimentResult.of(store).page().sections[0].figures]
    return [{*a.get_legend_handles_labels()[1], *(t.get_text() for t in a.texts)} for a in axes]


def test_a_finished_experiment_is_measured_anew_and_a_damaged_one_resumes():
    first = experiment("repeats = 3", lambda _: 500)
    second = experiment("repeats = 3", lambda _: 100)
    assert [
        summarise(Store.read(each.folder)).points[0][SCORE.key]["mean"] for each in (first, second)
    ] == [500, 100]

    (second.folder / "predictions.json").write_text('{"format_version": 1, "ki')
    assert not Store.read(second.folder).pending
    (second.folder / "trials/0000-1.json").write_bytes(b'{"format_\0\0\0')
    with pytest.raises(InputError, match=r"0000-1\.json is damaged"):
        rebuild_report(second.folder)
    with open_store(second.design, Path("out")) as store:
        assert (store.folder, store.pending) == (second.folder, [(0, 1)])


def test_report_takes_a_new_target_and_keeps_it():
    experiment("target = 400", lambda _: 500)
    assert CliRunner().invoke(report, ["out", "--target", "36k/1m"]).exit_code == 0
    assert "600 points a second was reached at none" in Path("out/report.html").read_text()
    assert Store.read(Path("out")).design.target == 600


def test_a_change_in_the_way_of_playing_is_marked_but_not_its_tuning_or_a_chosen_one():
    def way(settings):
        if settings["strategy"] == "perfect":
            return {"played_as": f"perfect (tuned to {settings['LATENCY__HIT']})"}
        return {"played_as": "blind (flags)" if settings["LATENCY__HIT"] != "5" else "guessing"}

    plan = "repeats = 1\n[vary]\nLATENCY__HIT = [5, 80, 200]\nstrategy = ['perfect', 'fast']"
    store = experiment(plan, by_latency, others=way)
    assert [each for each in summarise(store).findings["overview"] if "way of" in each] == [
        "The way of playing changes along LATENCY__HIT (with strategy=fast): "
        "guessing at 5, then blind at 80."
    ]
    (texts,) = chart_texts(store)
    assert {"way of playing changes", "blind"} <= texts
    assert "perfect" not in texts


def test_what_was_held_is_shown_and_the_own_setting_is_on_its_curve():
    plan = """repeats = 1
        [set]\nLATENCY__HIT = 80
        [[vary]]\nLATENCY__HIT = [10, 200]
        [[vary]]\nLATENCY__FLAG = [0, "20,50"]"""
    store = experiment(plan, by_latency)
    assert summarise(store).findings["overview"][1:3] == [
        "Your own settings, held wherever they were not varied: "
        "LATENCY__HIT=80, LATENCY__FLAG=20,50.",
        "With these, the score was 1,990 points a second.",
    ]
    (hit,), _ = families(store, by_point(store), SCORE)
    assert [mark.level for mark in hit.marks] == ["10", "80", "200"]
    assert [texts - {"measured"} for texts in chart_texts(store)] == [
        {"your setting: 80"},
        {"your setting: 20,50"},
    ]


@pytest.mark.parametrize(
    ("failing", "why"),
    [
        ({"errors": 8000}, "40% of requests failed"),
        ({"thresholds": [{"expression": "refused<1", "value": 9, "passed": False}]}, "refused<1"),
    ],
)
def test_a_failing_server_is_not_the_best_and_reaches_no_target(failing, why):
    def others(settings):
        return {"p99_ms": 1, **failing} if "quick" in settings["server"] else {"p99_ms": 90}

    plan = "rate = 5\ntarget = 50\n[vary]\nserver = ['quick', 'slow']"
    result = ExperimentResult.of(store := experiment(plan, lambda _: 50, others=others))
    best, failed, *_ = result.findings["overview"]
    assert best == "The best p99 latency was 90 ± 0 ms, with server=http://slow."
    assert f"server=http://quick ({why}" in failed
    assert "reached at none" in result.findings["target"][0]
    assert result.findings["target"][1].startswith("No value of server")
    assert ("40%" in result.describe().splitlines()[1]) == ("errors" in failing)
    assert result.page().tiles["best p99 latency, ms"] == 90
    assert "failing" in chart_texts(store)[0]


@pytest.mark.parametrize("name", ["report.html", "results.csv", "summary.json"])
def test_a_report_replaces_no_file_of_the_user_s(name):
    experiment("repeats = 1", lambda _: 500)
    Path("out", name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} exists and is no"):
        rebuild_report(Path("out"))
    assert Path("out", name).read_text() == "mine"
