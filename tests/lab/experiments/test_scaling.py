"""Sweeps over workers whose trials are made up, so that the right verdicts are known."""

import json
from pathlib import Path

import pytest

from sweep_lab.experiments.examples import examples
from sweep_lab.experiments.plan import read_plan
from sweep_lab.experiments.result import ExperimentResult
from sweep_lab.experiments.store import Store, Trial
from sweep_lab.experiments.summary import summarise
from sweep_lab.reports.charts import chart_style
from sweep_lab.workloads.registry import WORKLOADS
from tests.lab.experiments.made_up import node_use, plan_of, summary_of


def contest(workers, busy=0.99, cpu_ms=10, requests=100, noise=0.005, node=None, **others):
    """A trial's summary and its noise. Its rate follows from its CPU time, as a real one's does."""
    rate = 1000 * workers * busy / cpu_ms
    return noise, {
        "boards_per_second": rate,
        "duration_s": 10,
        "workers": workers,
        "requests": round(10 * rate * requests),
        "worker_cpu_s": 10 * workers * busy,
        "driver_cpu_s": 0.1,
        "server_cpu": 0.1,
        "limited_by": "solver",
        "nodes": [node_use(workers, busy, **node or {})],
        **others,
    }


def sweep(plan, trial_at):
    store = Store(Path(), plan_of(plan).design)
    for key in store.pending:
        workers = int(store.design.points[key.point].settings["workers"])
        noise, summary = trial_at(workers)
        summary["boards_per_second"] *= 1 + noise * ((key.repeat + workers) % 3 - 1)
        result = WORKLOADS["run"].result_type.read(summary_of(100 * workers) | summary)
        store.trials[key] = Trial(*key, key.repeat, "", 11, [], result)
    return store


def on_cores(cores, contention=0.0, coherence=0.0):
    def trial_at(n):
        busy = min(1 / (1 + contention * (n - 1) + coherence * n * (n - 1)), cores / n)
        return contest(n, busy, node={"cores": cores, "awaiting_a_core": max(1 - cores / n, 0)})

    return trial_at


CROWDED = {"cores": 2, "awaiting_a_core": 0.5}
WAITING = {"busy": 0.05, "limited_by": "injected latency"}


@pytest.mark.parametrize(
    ("one", "four", "verdict"),
    [
        ({}, {}, "nothing"),
        ({}, {"server_cpu": 0.85, "driver_cpu_s": 9, "node": {"cores": 4}}, "nothing"),
        (WAITING, WAITING | {"node": {"cores": 2}}, "nothing"),
        ({}, {"busy": 0.5, "server_cpu": 0.95}, "server"),
        ({}, {"busy": 0.5, "server_cpu": 0.6, "limited_by": "server CPU"}, "server"),
        ({}, {"busy": 0.5, "driver_cpu_s": 9.5}, "driver"),
        ({}, {"busy": 0.5, "node": CROWDED}, "cores"),
        ({}, {"busy": 0.5, "node": CROWDED, "cpu_ms": 12}, "cores"),
        ({}, {"busy": 0.5, "node": CROWDED, "noise": 0.5}, "cores"),
        ({}, {"busy": 0.7, "node": {"cores": 4, "machine_busy": 0.99}}, "cores"),
        ({}, {"busy": 0.7, "node": {"cores": 3, "machine_busy": 0.1}}, "cores"),
        ({}, {"busy": 0.6, "node": {"busiest_worker": 0.99}}, "uneven work"),
        ({}, {"cpu_ms": 15, "node": {"cores": 4}}, "slower cores"),
        ({}, {"cpu_ms": 15, "requests": 150}, "more work"),
        ({}, {"nodes": [node_use(3)]}, "placement"),
        ({}, {"busy": 0.5, "server_cpu": 0.6, "driver_cpu_s": 5}, "unknown"),
        ({}, {"busy": 0.8, "noise": 0.2}, "unclear"),
        ({}, {"noise": 0.2}, "unclear"),
        ({"busy": 0.5, "node": CROWDED}, {"busy": 0.5, "node": CROWDED}, "unclear"),
        # A crowded machine is no cause where the trials were limited by their waits.
        (
            WAITING | {"busy": 0.2, "node": CROWDED},
            WAITING | {"node": CROWDED},
            "injected latency",
        ),
        # Idle workers outnumber the cores, differ and cost more a board, and none of that matters.
        (
            WAITING,
            WAITING | {"cpu_ms": 40, "node": {"cores": 2, "busiest_worker": 0.1}},
            "injected latency",
        ),
    ],
)
def test_what_stopped_the_scaling(one, four, verdict):
    store = sweep("[vary]\nworkers = [4, 1]", lambda n: contest(n, **(one if n == 1 else four)))
    [scaling] = summarise(store).scaling
    assert [size.stopped_by for size in scaling.sizes] == [None, verdict]


@pytest.mark.parametrize(
    ("busy", "verdict"), [(0.99, "nothing"), (0.9, "unclear"), (0.5, "server")]
)
def test_one_repeat_gives_a_verdict_only_where_it_is_plain(busy, verdict):
    def trial_at(n):
        return contest(n, busy if n > 1 else 0.99, noise=0, server_cpu=0.9)

    [scaling] = summarise(sweep("repeats = 1\n[vary]\nworkers = [1, 4]", trial_at)).scaling
    assert scaling.sizes[1].stopped_by == verdict


def test_the_cpu_of_workers_that_mostly_wait_is_not_other_work():
    store = sweep("[vary]\nworkers = [1, 2]", lambda n: contest(n, cpu_ms=10 * n, **WAITING))
    assert not summarise(store).warnings


def test_speed_up_and_efficiency_are_against_the_fewest_workers():
    plan = '[vary]\n"APP__MAX_BOARDS+workers" = [[8, 2], [32, 8]]\nLATENCY__HIT = [1, 2]'
    summary = summarise(sweep(plan, lambda n: contest(n, busy=1 if n == 2 else 0.75, noise=0)))
    assert [each.given for each in summary.scaling] == ["LATENCY__HIT=1", "LATENCY__HIT=2"]
    size = summary.scaling[0].sizes[1]
    assert (size.rate.mean, size.speed_up.mean, size.efficiency.mean) == (600, 3, 0.75)
    assert (size.cpu_ms_per_item, size.requests_per_item) == (10, 100)
    assert not summary.warnings


def test_scenarios_that_differ_in_workers_are_a_sweep_and_other_axes_are_not():
    scenarios = "[scenario.small]\nworkers = 1\n[scenario.large]\nworkers = 2"
    assert len(summarise(sweep(scenarios, contest)).scaling) == 1
    assert not summarise(sweep("workers = 2\n[vary]\nboards = [2, 4]", contest)).scaling


def test_the_law_is_fitted_only_where_each_worker_had_a_core():
    plan = "[vary]\nworkers = [1, 2, 4, 8, 16, 32]"
    summary = summarise(sweep(plan, on_cores(8, contention=0.02)))
    fit = summary.scaling[0].usl
    assert (fit.sizes, fit.peak_workers) == ([1, 2, 4, 8], None)
    assert fit.contention.mean == pytest.approx(0.02, abs=0.003)
    assert "It leaves out 16 and 32" in summary.findings["scaling"][-1]
    [warning] = summary.warnings
    assert warning.startswith("Workers outnumber cores at 16 and 32 workers: 32 shared 8 cores.")

    [scaling] = summarise(sweep(plan, on_cores(2))).scaling
    assert scaling.usl is None
    assert "has 2 among the 6" in scaling.no_usl_reason


def test_workers_that_mostly_wait_are_said_to_show_nothing_of_the_cpu():
    def found(**how):
        store = sweep("[vary]\nworkers = [1, 2]", lambda n: contest(n, **how))
        return " ".join(summarise(store).findings["scaling"])

    assert "how well waits overlap" in found(**WAITING)
    assert "waits overlap" not in found()
    assert "the limit is still the workers' own: solver" in found()


@pytest.mark.parametrize(
    ("largest", "is_warned", "is_fitted"),
    [
        ({"requests": 70}, True, False),
        ({"cpu_ms": 12}, True, True),
        ({"requests": 105}, False, True),
    ],
)
def test_unlike_work_is_warned_of(largest, is_warned, is_fitted):
    plan = "[vary]\nworkers = [1, 2, 4, 16]"
    summary = summarise(sweep(plan, lambda n: contest(n, **largest if n == 16 else {})))
    assert any("not the same work at 16 workers" in w for w in summary.warnings) == is_warned
    assert bool(summary.scaling[0].usl) == is_fitted


@chart_style()
def test_it_all_reaches_the_terminal_the_json_and_the_report():
    store = sweep("[vary]\nworkers = [1, 2, 4, 6, 8, 12]", on_cores(8, 0.02, 0.004))
    result = ExperimentResult.of(store)
    text = " ".join(result.describe().split())
    assert "12 on 8 cores one 12 8 6.86 33% 86%" in text
    assert "Nothing stopped the scaling up to 4 workers" in text
    assert "projection beyond those sizes" in text
    [scaling] = json.loads(json.dumps(result.as_json()))["scaling"]
    low, high = scaling["usl"]["peak_workers"]["interval"]
    assert low < (0.98 / 0.004) ** 0.5 < high
    sections = {each.title: each for each in result.page().sections}
    labels = {text.get_text() for text in sections["Scaling"].figures[0].legends[0].texts}
    assert {"ideal", "measured, short of cores", "more workers than cores"} < labels
    assert len(sections["Use by node"].table.rows) == 6


def test_a_bench_is_ranked_by_its_rate_only_where_its_wins_cannot_differ():
    assert read_plan(examples()["solver-scaling"]).design.headline.key == "games_per_second"
    policies = plan_of("solver = 'cpsat'\n[vary]\npolicy = ['best', 'safest']")
    assert policies.design.headline.key == "win_rate"
