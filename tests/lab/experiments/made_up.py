"""Experiments whose trials follow a formula, so that the right findings are known."""

from pathlib import Path

from sweep_lab.experiments.plan import read_plan
from sweep_lab.experiments.store import Trial, open_store


def plan_of(text, name="plan.toml"):
    Path(name).write_text(text, encoding="utf-8")
    return read_plan(Path(name))


def summary_of(rate, **others):
    return {
        "status": "finished",
        "points_per_second": rate,
        "requests_per_second": 2 * rate,
        "requests": 20_000,
        "errors": 0,
        "boards": 100,
        "p50_ms": 35.0,
        "p99_ms": 52.0,
        "duration_s": 10.2,
        "planned_duration_s": 10,
        "board_ms": {"deal": 35, "play": 300, "check": 35},
        "limited_by": "injected latency",
        "notes": [],
        **others,
    }


def experiment(text, rate_at, out="out", bad=lambda settings, repeat: False):
    """The repeats score `rate_at(settings)` less 10, just that, and plus 10."""
    design = plan_of(text).design
    with open_store(design, Path(out)) as store:
        for slot in store.pending:
            settings = design.points[slot.point].settings
            problems = ["workers were lost"] if bad(settings, slot.repeat) else []
            rate = 1 if problems else rate_at(settings) + 10 * (slot.repeat - 1)
            store.add(Trial(*slot, slot.repeat, "", 11, problems, summary_of(rate), []))
    return store
