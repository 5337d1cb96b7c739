"""Experiments whose trials follow a formula, so that the right findings are known."""

import json
from functools import cache
from pathlib import Path

from sweep_lab.experiments.plan import read_plan
from sweep_lab.experiments.store import Trial, open_store
from sweep_lab.workloads.registry import WORKLOADS

V1 = Path(__file__).parents[2] / "stored/v1"


def plan_of(text, name="plan.toml"):
    Path(name).write_text(text, encoding="utf-8")
    return read_plan(Path(name))


@cache
def stored(command):
    return json.loads((V1 / command / "summary.json").read_text())


def summary_of(rate, command="run", **others):
    return stored(command) | {
        "points_per_second": rate,
        "requests_per_second": 2 * rate,
        "requests": 20_000,
        "errors": 0,
        "boards": 100,
        "perfect_boards": 100,
        "p50_ms": 35.0,
        "p99_ms": 52.0,
        "duration_s": 10.2,
        "planned_duration_s": 10,
        "board_ms": {"deal": 35, "play": 300, "check": 35},
        "limited_by": "injected latency",
        "limit_reason": "",
        "notes": [],
        **others,
    }


def node_use(workers, busy=0.99, cores=64, **others):
    """A machine of `cores`, on which each of `workers` used the share `busy` of one."""
    return {
        "node": "one",
        "workers": workers,
        "cores": cores,
        "cores_used": workers * busy,
        "busiest_worker": busy,
        "awaiting_a_core": 0,
        "machine_busy": min(workers * busy / cores, 1),
        "core_group": "all",
        "machine": "one",
        "machine_cores": cores,
        **others,
    }


def experiment(text, rate_at, out="out", bad=lambda *_: False, others=lambda settings: {}):
    """The repeats score `rate_at(settings)` less 10, just that, and plus 10."""
    design = plan_of(text).design
    with open_store(design, Path(out)) as store:
        for key in store.pending:
            settings = design.points[key.point].settings
            problems = ["workers were lost"] if bad(settings, key.repeat) else []
            rate = 1 if problems else rate_at(settings) + 10 * (key.repeat - 1)
            summary = summary_of(rate, design.command, **others(settings))
            result = WORKLOADS[design.command].result_type.read(summary)
            store.add(Trial(*key, key.repeat, "", 11, problems, result))
    return store
