"""What the simulator says of a run's setting, and of the advice for it."""

import io
from contextlib import redirect_stdout, suppress
from dataclasses import replace

from sweep_core.durations import parse_duration
from sweep_core.errors import SweepfarmError
from sweep_core.settings import PREFIXES, parse_settings
from sweep_farm.driver.summary import RunSummary
from sweep_farm.simulator.forecast import Question, forecast
from sweep_farm.simulator.state import CPU_LIMITS
from sweep_lab.contest import RunOptions
from sweep_lab.predictions.calibration import stored_costs

# The limits that the simulator models. It would only repeat a slow strategy's slowness.
_MODELLED = "injected latency", "injected errors", "handlers", "timeouts", *CPU_LIMITS
# For each simulation. That tells a gain to about 5 percentage points.
_EFFORT_S = 0.3
# Advice that is predicted to lose this much is dropped.
_NOISE = 0.1
# A shorter run is a quick look, which should not wait for the simulator.
_SHORTEST_RUN_S = 3
# Beyond this, a few boards take the simulator many seconds.
MOST_CELLS = 1600


def question_for(run: RunSummary, options: RunOptions, cores: int | None) -> Question:
    """The contest that a run was asked to play. Nothing that it measured goes into this."""
    cluster = run.workers, len(run.servers), options.boards, cores
    policy = options.timeout_s, options.hedge
    return Question(options.strategy, run.solver, *cluster, run.planned_duration_s, *policy)


def predict_gains(run: RunSummary, options: RunOptions, cores: int | None) -> None:
    """Fill in the `predicted_gain` of each piece of advice, where the simulator can tell it."""
    is_small = parse_settings(run.settings).shape.cells <= MOST_CELLS
    if run.limited_by not in _MODELLED or run.planned_duration_s < _SHORTEST_RUN_S or not is_small:
        return
    if run.changes:
        return

    def rate(question: Question, **variables: str) -> float:
        settings = parse_settings(run.settings | variables)
        return forecast(settings, question, stored_costs(), effort_s=_EFFORT_S)["points_per_second"]

    # More workers or shards are advised with a core for each.
    asked = question_for(run, options, None if run.limited_by in CPU_LIMITS else cores)
    with suppress(SweepfarmError), redirect_stdout(io.StringIO()):
        before = rate(asked)
        for advice in run.advice if before > 0 else ():
            setting, value = advice["setting"], advice["value"]
            if setting == "APP__MAX_BOARDS":
                after = rate(replace(asked, boards=None), APP__MAX_BOARDS=value)
            elif setting.startswith(PREFIXES):
                after = rate(asked, **{setting: value})
            elif setting == "--solver":
                after = rate(replace(asked, solver=value))
            elif setting == "--timeout":
                after = rate(replace(asked, timeout_s=parse_duration(value)))
            else:
                after = rate(replace(asked, **{setting.removeprefix("--"): int(value)}))  # type: ignore[arg-type]
            advice["predicted_gain"] = round(20 * (after / before - 1)) / 20
    run.advice = [each for each in run.advice if (each["predicted_gain"] or 0) > -_NOISE]
