"""The simulator's answer for each point that was measured."""

from typing import Any

from sweep_core.errors import SweepfarmError
from sweep_core.settings import parse_settings
from sweep_farm.simulator.forecast import Question, forecast
from sweep_lab.contest import RunOptions, local_cores
from sweep_lab.display.progress import console, progress
from sweep_lab.experiments.plan import Plan
from sweep_lab.experiments.store import Store
from sweep_lab.predictions.calibration import calibrated_costs, stored_costs
from sweep_lab.runtime.interrupts import StopRequests

EFFORT_S_A_TRIAL = 0.4
MOST_EFFORT_S = 2


def predict(plan: Plan, store: Store, stop: StopRequests) -> None:
    """After the trials, so that the simulator takes no CPU from them."""
    wanted = {
        trial.point: (options, trial.summary)
        for trial in store.trials.values()
        if isinstance(options := plan.setups[trial.point].options, RunOptions)
        and not trial.problems
        and trial.point not in store.predictions
    }
    effort_s = min(EFFORT_S_A_TRIAL * plan.design.repeats, MOST_EFFORT_S)
    cores = None if plan.design.place["ray-address"] else local_cores()
    with progress("Simulating", len(wanted)) as report:
        for done, (point, (options, summary)) in enumerate(wanted.items()):
            if stop:
                return
            report(done)
            try:
                store.add_prediction(point, _prediction(options, summary, cores, effort_s))
            except SweepfarmError as error:
                console.print(f"No prediction for {plan.design.points[point].label}: {error}")


def _prediction(
    options: RunOptions, summary: dict[str, Any], cores: int | None, effort_s: float
) -> dict[str, Any]:
    """Of the summary it reads what the trial was given, and nothing that it measured."""
    question = Question(
        strategy=options.strategy,
        solver=options.solver,
        workers=summary["workers"],
        shards=len(summary["servers"]),
        boards=summary["boards_outstanding"],
        cores=cores,
        duration_s=options.duration_s,
    )
    settings = parse_settings(summary["settings"])
    answer = forecast(settings, question, stored_costs(), effort_s=effort_s)
    return answer | {"calibrated": calibrated_costs() is not None}
