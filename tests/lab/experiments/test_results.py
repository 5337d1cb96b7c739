import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from scipy import stats

from sweep_core.errors import InputError
from sweep_lab.experiments.estimates import difference, estimate
from sweep_lab.experiments.result import rebuild_report
from sweep_lab.experiments.store import Store, open_store
from sweep_lab.experiments.summary import summarise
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
