import json
import subprocess
import sys
from pathlib import Path

import msgspec

from sweep_core.settings import Settings
from sweep_core.stats.requests import Outcome
from sweep_core.wire import Endpoint
from sweep_farm.driver.state import RunConfig, RunState
from sweep_farm.driver.summary import RunSummary, summarise
from sweep_farm.tuning import choose_strategy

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


def test_summaries_and_metrics_do_not_import_ray():
    code = "import sys, sweep_farm.driver.summary, sweep_farm.driver.metrics; print(*sys.modules)"
    assert "ray" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
