"""Runs an experiment: the trials that its store still lacks, then the simulator, then a report."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from time import monotonic

from sweep_core.cores import local_cores
from sweep_core.errors import InputError, SweepfarmError
from sweep_lab.display.progress import console, progress
from sweep_lab.display.wording import counted
from sweep_lab.experiments.design import TrialKey
from sweep_lab.experiments.live import outcome, trials_so_far
from sweep_lab.experiments.plan import Plan, read_plan
from sweep_lab.experiments.plan_file import Typed
from sweep_lab.experiments.result import ExperimentResult
from sweep_lab.experiments.service_trials import ServiceRunner, aimed_at, service_host
from sweep_lab.experiments.store import Store, Trial, open_store
from sweep_lab.inputs.options import Placement
from sweep_lab.results.result import saving
from sweep_lab.runtime.interrupts import StopRequests, stop_requests
from sweep_lab.runtime.service import ServiceError
from sweep_lab.ui.page import LivePage, live_page
from sweep_lab.workloads.workload import Context

USUAL_OVERHEAD_S = 2
SIMULATION_S_A_TRIAL = 0.4
MOST_SIMULATION_S = 2


def run_experiment(
    source: Path | Typed,
    overrides: Typed,
    placement: Placement,
    out: Path | None,
    fresh: bool,
    ui: bool = False,
) -> ExperimentResult:
    """Run a plan, or resume it if it is unfinished and nothing that it depends on has changed.

    A stop before the first trial has ended is a `KeyboardInterrupt`.
    """
    plan = read_plan(source, placement.ray_address, overrides).probed()
    if is_unverifiable := any(setup.probed is None for setup in plan.setups):
        console.print("A server does not report its settings, so this plan always starts anew.")
    with (
        open_store(plan.design, out, fresh=fresh or is_unverifiable) as store,
        stop_requests() as stop,
        live_page("experiment", stop, is_wanted=ui) as page,
    ):
        if store.trials:
            console.print(
                f"{len(store.trials)} of {plan.design.trials} trials are already in "
                f"{store.folder}; --fresh would measure them anew"
            )
        try:
            with suppress(KeyboardInterrupt):
                _run_trials(plan, store, placement, stop, page)
        except ServiceError as error:
            _report_what_was_done(store)
            label = plan.design.points[store.pending[0].point].label
            raise ServiceError(f"with {label}: {error}" if plan.design.varied else error) from None
        if not store.trials:
            raise KeyboardInterrupt
        if page:
            page.show_ending_soon()
        _simulate(plan, store, None if placement.ray_address else local_cores(), stop)
        with saving(result := ExperimentResult.of(store)):
            result.save()
            report = result.save_report()
        if page:
            page.end(result, report)
    return result


def _report_what_was_done(store: Store) -> None:
    """Write the results of the trials before a failure, which must not be hidden by another."""
    if not store.trials:
        return
    with suppress(InputError):
        (result := ExperimentResult.of(store)).save()
        result.save_report()
    console.print(
        f"{len(store.trials)} of {store.design.trials} trials are kept in {store.folder}; "
        "the same command runs the rest"
    )


def _run_trials(
    plan: Plan, store: Store, placement: Placement, stop: StopRequests, page: LivePage | None
) -> None:
    """Run the missing trials in one session. One that a stop cuts short is not kept."""
    pending = store.pending
    # A session may ask the servers that it is told of, and a service has not started yet.
    workloads = [aimed_at(each.workload) if each.service else each.workload for each in plan.setups]
    environment = dict(os.environ)  # before Ray adds its own variables
    costs_s = [workloads[key.point].expected_s + USUAL_OVERHEAD_S for key in pending]
    length, done_s = timedelta(seconds=round(sum(costs_s))), 0.0
    console.print(f"{counted(len(pending), 'trial')} to run, about {length}, into {store.folder}")
    if page:
        page.show_trials(trials_so_far(store))
    with (
        workloads[0].session(workloads, placement) as run,
        progress("Experiment", sum(costs_s)) as report,
    ):

        def ticker(title: str, before_s: float, cost_s: float) -> Callable[[object], None]:
            began = monotonic()

            def tick(_: object) -> None:
                report(now_s := before_s + min(monotonic() - began, cost_s), title)
                if page:
                    page.show_progress(title, now_s, sum(costs_s))

            return tick

        for (point, repeat), cost_s in zip(pending, costs_s, strict=True):
            if stop:
                return
            setup, label = plan.setups[point], plan.design.points[point].label
            title, began = f"trial {len(store.trials) + 1}/{plan.design.trials}", monotonic()
            started = datetime.now().astimezone().isoformat(timespec="milliseconds")
            setup.check_unchanged()
            settings, workload = setup.settings_for(repeat), setup.workload.as_trial(repeat)
            if page:
                page.begin(str(len(store.trials) + 1), label)
            context = Context(settings, stop, ticker(title, done_s, cost_s), label, page)
            served = None
            if setup.service:
                runner = ServiceRunner(run, service_host(placement), environment)
                served = runner.measure(setup.service, workload, context)
            result = served.result if served else run(workload, context)
            problems = served.problems if served else result.problems_for(store.design.headline)
            if stop and problems:
                return
            seed = settings.seed if workload.own_shards or served else result.seed
            wall_s = round(monotonic() - began, 3)
            trial = Trial(point, repeat, seed, started, wall_s, problems, result)
            try:
                store.add(trial)
                store.add_traces(TrialKey(point, repeat), result)
                if served:
                    store.add_service_output(TrialKey(point, repeat), served.output)
            except InputError:
                with saving(ExperimentResult.of(store)):
                    raise
            report(done_s := done_s + cost_s, title)
            said = f"{title}  {label}: {outcome(trial, plan.design.headline)}"
            console.print("\n".join([said, *result.tracebacks[: bool(trial.problems)]]))
            if served and served.last_output:
                console.print(served.last_output)
            if page:
                page.show_trials(trials_so_far(store))


def _simulate(plan: Plan, store: Store, cores: int | None, stop: StopRequests) -> None:
    """Predict each measured point. This comes after the trials, so as to take no CPU from them."""
    sound = (trial for trial in store.trials.values() if not trial.problems)
    wanted = {trial.point: trial.result for trial in sound if trial.point not in store.predictions}
    effort_s = min(SIMULATION_S_A_TRIAL * plan.design.repeats, MOST_SIMULATION_S)
    with progress("Simulating", len(wanted)) as report:
        for done, (point, result) in enumerate(wanted.items()):
            if stop:
                return
            report(done)
            try:
                if answer := plan.setups[point].workload.forecast(result, cores, effort_s):
                    store.add_prediction(point, answer)
            except SweepfarmError as error:
                console.print(f"No prediction for {plan.design.points[point].label}: {error}")
