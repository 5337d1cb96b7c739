"""Runs the trials that a store still lacks: one Ray for them all, and a new server for each."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from time import monotonic
from typing import Any

import uvloop

from sweep_core.errors import InputError
from sweep_core.settings import Settings
from sweep_farm.driver.servers import ask_settings
from sweep_farm.driver.state import RunState
from sweep_farm.driver.summary import timeline_row
from sweep_lab.contest import RunOptions, Stage, check_local_workers, contest_stage
from sweep_lab.display.progress import ProgressCallback, console, progress
from sweep_lab.display.wording import counted, number
from sweep_lab.experiments.design import Slot
from sweep_lab.experiments.metrics import headline_of
from sweep_lab.experiments.plan import Plan
from sweep_lab.experiments.setups import Setup
from sweep_lab.experiments.store import Store, Trial
from sweep_lab.load import LoadOptions, run_load
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.servers import local_server
from sweep_lab.runtime.shards import resolve_shards
from sweep_lab.soundness import problems

USUAL_OVERHEAD_S = 2

# A trial's summary and its timeline.
Outcome = tuple[dict[str, Any], list[dict[str, Any]]]


@dataclass(frozen=True)
class Venue:
    ray_address: str | None = None
    metrics_at: tuple[str, int] = ("127.0.0.1", 0)


def conduct(plan: Plan, store: Store, venue: Venue, stop: StopRequests) -> None:
    """Returns early on a stop request. The trial that it cut short is not kept."""
    pending = store.pending
    costs_s = [plan.setups[slot.point].expected_s + USUAL_OVERHEAD_S for slot in pending]
    _check_venue(plan, venue)
    length = timedelta(seconds=round(sum(costs_s)))
    console.print(f"{counted(len(pending), 'trial')} to run, about {length}, into {store.folder}")
    with (
        suppress(KeyboardInterrupt),
        _stage_for(plan, venue) as stage,
        progress("Experiment", sum(costs_s)) as report,
    ):
        done_s = 0.0
        for slot, cost_s in zip(pending, costs_s, strict=True):
            title = f"trial {len(store.trials) + 1}/{plan.design.trials}"
            tick = _ticker(report, done_s, cost_s, title)
            if stop or not (trial := _try(plan, slot, stage, stop, tick)):
                break
            store.add(trial)
            report(done_s := done_s + cost_s, title)
            console.print(f"{title}  {_describe(plan, trial)}")


def _most_workers(plan: Plan) -> int | None:
    runs = [setup.options for setup in plan.setups if isinstance(setup.options, RunOptions)]
    return max((run.workers or run.min_workers or 0 for run in runs), default=0) or None


def _check_venue(plan: Plan, venue: Venue) -> None:
    if not venue.ray_address:
        check_local_workers(_most_workers(plan))
    elif plan.design.command == "load":
        raise InputError("--ray-address is for plans that sweep run; load tests do not use Ray")
    for servers in {setup.servers for setup in plan.setups} - {()}:
        uvloop.run(ask_settings(resolve_shards(servers)))


@contextmanager
def _stage_for(plan: Plan, venue: Venue) -> Iterator[Stage | None]:
    if plan.design.command == "load":
        yield None
        return
    workers = _most_workers(plan)
    with contest_stage(venue.ray_address, workers, venue.metrics_at) as stage:
        from sweep_lab.runtime.cluster import cluster_cpus

        if workers and workers > (room := cluster_cpus().at_most):
            raise InputError(f"the plan asks for {workers} workers; the cluster can place {room}")
        yield stage


def _ticker(
    report: ProgressCallback, before_s: float, cost_s: float, title: str
) -> Callable[[], None]:
    began = monotonic()
    return lambda: report(before_s + min(monotonic() - began, cost_s), title)


def _try(
    plan: Plan, slot: Slot, stage: Stage | None, stop: StopRequests, tick: Callable[[], None]
) -> Trial | None:
    setup, started, began = plan.setups[slot.point], datetime.now().astimezone(), monotonic()
    setup.check_unchanged()
    settings = setup.settings_for(slot.repeat)
    if stage:
        label = plan.design.points[slot.point].label
        summary, timeline = _play(stage, setup, settings, label, stop, tick)
    else:
        summary, timeline = _load(setup, settings, stop, tick)
    found = problems(plan.design.command, summary)
    if stop and found:
        return None
    seed, wall_s = None if setup.servers else settings.seed, round(monotonic() - began, 3)
    stamp = started.isoformat(timespec="milliseconds")
    return Trial(*slot, seed, stamp, wall_s, found, summary, timeline)


def _play(
    stage: Stage,
    setup: Setup,
    settings: Settings,
    label: str,
    stop: StopRequests,
    tick: Callable[[], None],
) -> Outcome:
    assert isinstance(setup.options, RunOptions)
    # On a cluster that grows, a trial would otherwise begin with only some of its workers.
    options = replace(setup.options, min_workers=setup.options.min_workers or setup.options.workers)
    if urls := resolve_shards(setup.servers):
        settings = uvloop.run(ask_settings(urls))
    timeline = []

    def watch(standing: RunState) -> None:
        if standing.recent_s:
            timeline.append(timeline_row(standing))
        tick()

    return stage.play(options, settings, urls, stop=stop, watch=watch, trial=label), timeline


def _load(
    setup: Setup, settings: Settings, stop: StopRequests, tick: Callable[[], None]
) -> Outcome:
    assert isinstance(setup.options, LoadOptions)
    with ExitStack() as running:
        urls = resolve_shards(setup.servers)
        urls = urls or running.enter_context(local_server(settings, setup.shards)).urls
        summary = run_load(setup.options, urls, lambda done, note="": tick(), stop)
    return summary, summary.pop("timeline")


def _describe(plan: Plan, trial: Trial) -> str:
    label, metric = plan.design.points[trial.point].label, headline_of(plan.design)
    if trial.problems:
        tracebacks = trial.summary.get("tracebacks", [])[:1]
        return "\n".join([f"{label}: LEFT OUT: {'; '.join(trial.problems)}", *tracebacks])
    return f"{label}: {number(trial.summary[metric.key])} {metric.unit}"
