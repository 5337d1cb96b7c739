"""`sweepfarm predict`"""

import json
from dataclasses import asdict
from math import ceil
from typing import TYPE_CHECKING, Any

import click

from sweep_core.errors import ExitCode
from sweep_lab.cli.options import (
    DURATION,
    WORKERS,
    Parsed,
    json_option,
    solver_option,
    strategy_option,
)
from sweep_lab.goals import Goal, parse_goal

if TYPE_CHECKING:
    from sweep_farm.simulator.hardware import Costs


@click.command()
@strategy_option
@solver_option
@click.option("--workers", type=WORKERS, default=1, help="Each with a core to itself.")
@click.option("--shards", type=click.IntRange(1, 1024), default=1, help="Of the server; likewise.")
@click.option(
    "--cores", type=click.IntRange(min=1), help="Workers and shards share this many cores instead."
)
@click.option(
    "--boards",
    type=click.IntRange(min=1),
    help="Boards outstanding, over all workers.  [default: the server's cap]",
)
@click.option("--duration", "duration_s", type=DURATION, default="10m", help="Of the contest.")
@click.option(
    "--target",
    type=Parsed("score", parse_goal),
    help="Say what this needs: a score within --duration, like 50M, or a rate, like 80k/s.",
)
@click.option(
    "--calibrate/--no-calibrate",
    default=None,
    help="Measure this machine's CPU costs anew, or never.  [default: the first time]",
)
@click.option("--effort", "effort_s", type=DURATION, default="3s", help="CPU time to simulate for.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Of layouts and latencies.")
@json_option
@click.pass_context
def command(
    ctx: click.Context,
    /,
    target: Goal | None,
    calibrate: bool | None,
    effort_s: float,
    seed: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Predict a contest's score by playing it in virtual time.

    The server's settings are the LATENCY__*, BOARD__* and APP__* variables.
    """
    from sweep_core.settings import load_settings
    from sweep_farm.simulator.forecast import Question, forecast
    from sweep_farm.simulator.target import plan_for
    from sweep_farm.tuning import check_strategy
    from sweep_lab.contest import local_cores
    from sweep_lab.display.progress import console, progress
    from sweep_lab.prediction import describe, extrapolations
    from sweep_lab.runtime.servers import shard_settings

    check_strategy(options["strategy"], options["solver"])
    settings, question = load_settings(), Question(**options)
    shard_settings(settings, question.shards)
    costs, calibrated = _costs(calibrate)

    with progress("Simulating", 1) as report:
        answer = forecast(
            settings, question, costs, effort_s=effort_s, precision=0.005, seed=seed, report=report
        )
    reaches = extrapolations(answer, settings, question, local_cores(), calibrated)
    if target:
        score = ceil(target.over(question.duration_s))
        with progress("Sizing the cluster", 1) as report:
            needs = plan_for(score, settings, question, costs, report)
        answer["target"] = {"score": score, "needs": needs}
        if needs:
            beyond = extrapolations(needs, settings, Question(), local_cores(), calibrated)
            reaches += [f"For the target: {each}" for each in beyond if each not in reaches]
    answer |= {
        "extrapolating": bool(reaches),
        "extrapolations": reaches,
        "costs": asdict(costs),
        "settings": settings.variables(),
    }
    for traceback in answer["tracebacks"]:
        console.print(f"The strategy raised:\n{traceback}")
    click.echo(json.dumps(answer) if as_json else describe(answer))
    ctx.exit(ExitCode.FAILED if answer["tracebacks"] else ExitCode.DONE)


def _costs(calibrate: bool | None) -> tuple["Costs", bool]:
    """The costs, and whether they are this machine's."""
    from sweep_farm.simulator.hardware import TYPICAL
    from sweep_lab.contest import contest_stage
    from sweep_lab.display.progress import console, progress
    from sweep_lab.predictions import calibration

    costs = None if calibrate else calibration.calibrated_costs()
    if costs or calibrate is False:
        return costs or TYPICAL, bool(costs)
    console.print("Measuring this machine's CPU costs with five short contests...")
    with contest_stage(most_workers=1) as stage, progress("Calibrating", 1) as report:
        return calibration.calibrate(stage, report), True
