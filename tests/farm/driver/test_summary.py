import json
import subprocess
import sys
from pathlib import Path

import msgspec

from sweep_core.settings import Change, Settings
from sweep_core.stats.requests import Outcome
from sweep_core.wire import Endpoint
from sweep_farm.driver.state import RunConfig, RunState, Status
from sweep_farm.driver.summary import RunSummary, summarise, timeline_row
from sweep_farm.tuning import choose_strategy
from sweep_farm.worker.stats import PlayStats
from sweep_lab.reports.charts import chart_style
from sweep_lab.workloads.run.result import RunResult

STORED = Path(__file__).parents[2] / "stored/v1/run/summary.json"


def test_a_stored_summary_is_read_and_written_with_its_keys_in_order():
    stored = json.loads(STORED.read_text())
    written = msgspec.to_builtins(msgspec.convert(stored, RunSummary))
    del stored["format_version"], stored["kind"]
    assert list(written.items())[: len(stored)] == list(stored.items())


def test_every_request_is_counted_but_only_answers_are_timed():
    choice = choose_strategy("blind", Settings(), workers=1, shards=1, boards=1)
    state = RunState(RunConfig(1, "blind", "auto", 1, 1, 1), choice, Settings(), 1)
    state.total.requests.record(Endpoint.HIT, Outcome.OK, 0.002)
    state.total.requests.record(Endpoint.HIT, Outcome.FAILED, 9)
    state.total.requests.record(Endpoint.BOARD, Outcome.REFUSED, 9)
    summary = summarise(state)
    board, hit = summary.endpoints
    assert (summary.requests, summary.errors, summary.p99_ms) == (3, 1, 2)
    assert (hit["ok"], hit["failed"], hit["count"], hit["max_ms"]) == (1, 1, 1, 2)
    assert (board["refused"], board["count"], "mean_ms" in board) == (1, 0, False)
    assert msgspec.convert(msgspec.to_builtins(summary), RunSummary) == summary


@chart_style()
def test_a_run_s_phases_end_with_its_dealing_and_reach_its_summary_and_report():
    choice = choose_strategy("blind", Settings(), workers=1, shards=1, boards=1)
    state, timeline = RunState(RunConfig(20, "blind", "auto", 1, 1, 1), choice, Settings(), 1), []
    slower, back = {"LATENCY__SCALE": "4"}, {"LATENCY__SCALE": "1"}
    changes = Change(5.01, slower, 5, "slower"), Change(10.01, back), Change(21, slower)
    for second in range(1, 24):
        state.status = Status.PLAYING if second < 20 else Status.FINISHING
        state.changes = [each for each in changes if each.time_s < second]
        state.recent, state.elapsed_s, state.recent_s = PlayStats(), second, 1
        state.recent_points = 10 if 5 < second <= 12 or second > 20 else 100
        state.recent.requests.record(Endpoint.HIT, Outcome.OK, 0.002)
        state.recent.requests.record(Endpoint.IS_SPACE_BLANK, Outcome.OK, 0.25)
        state.close_second()
        timeline.append(timeline_row(state))
    state.status = Status.FINISHED
    result = RunResult.read(msgspec.to_builtins(summarise(state)), timeline)
    keys = "to_s", "requests", "points_per_second", "p99_ms"
    assert [[each[key] for key in keys] for each in result.phases] == [
        [5.01, 10, 100, 2],
        [10.01, 10, 10, 2],
        [20, 20, 82, 2],
    ]
    assert (len(result.changes), result.recovery, result.figure("recovery_s")) == (
        2,
        "recovered",
        2,
    )
    assert "slower (ramp)" in result.describe() and "within 2 s" in result.describe()
    charts = {
        f.axes[0].get_title("left"): f.axes[0] for s in result.page().sections for f in s.figures
    }
    assert charts["Score against latency"].get_xlabel() == "LATENCY__SCALE"
    for title in "Score", "Requests", "Hits and flags":
        assert [text.get_text() for text in charts[title].texts] == ["slower", "LATENCY__SCALE=1"]


def test_summaries_and_metrics_do_not_import_ray():
    code = "import sys, sweep_farm.driver.summary, sweep_farm.driver.metrics; print(*sys.modules)"
    assert "ray" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
