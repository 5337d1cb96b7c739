"""Makes a prediction: calibrates if need be, simulates, and says where it extrapolates."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from math import ceil
from pathlib import Path
from typing import Annotated

from sweep_core.cores import local_cores
from sweep_core.durations import parse_duration
from sweep_core.errors import InputError
from sweep_core.settings import Change, Settings
from sweep_core.shards import shard_settings
from sweep_farm.client.probe import MOST_CONNECTIONS
from sweep_farm.driver.summary import moves_the_cap
from sweep_farm.policy import Hedge
from sweep_farm.simulator.forecast import Forecast, Question, forecast
from sweep_farm.simulator.hardware import TYPICAL, Costs
from sweep_farm.simulator.state import CPU_LIMITS
from sweep_farm.tracing.keeper import TraceKeeper
from sweep_farm.tuning import StrategySpec, check_strategy
from sweep_lab.contest import (
    BOARDS,
    DURATION,
    HEDGE,
    SOLVER,
    STRATEGY,
    TIMEOUT,
    TRACE,
    contest_stage,
)
from sweep_lab.display.progress import console, progress
from sweep_lab.display.wording import counted
from sweep_lab.inputs.goals import Goal, parse_goal
from sweep_lab.inputs.options import (
    SCHEDULE,
    SHARDS,
    WORKERS,
    Option,
    Options,
    true_or_false,
    whole_number,
)
from sweep_lab.inputs.variables import settings_with
from sweep_lab.predictions.calibration import calibrate, calibrated_costs
from sweep_lab.predictions.result import Prediction
from sweep_lab.predictions.sizing import plan_for
from sweep_lab.results.files import result_folder
from sweep_lab.results.result import saving

# The largest board on which predictions have been held against real runs.
_LARGEST_CHECKED_CELLS = 1600

_CORES = Option(whole_number(), "N", "Workers and shards share this many cores instead.")
_TARGET = Option(
    parse_goal,
    "SCORE",
    "Say what this needs: a score within --duration, like 50M, or a rate, like 80k/s.",
)
_CALIBRATE = Option(
    true_or_false, "", "Measure this machine's CPU costs anew, or never.  [default: the first time]"
)
_EFFORT = Option(parse_duration, "DURATION", "CPU time to simulate for.  [default: 3s]")


@dataclass(frozen=True)
class PredictOptions(Options):
    """The options of `sweepfarm predict`; `sweepfarm.predict` describes each."""

    strategy: Annotated[StrategySpec, STRATEGY] = "perfect"
    solver: Annotated[str, SOLVER] = "auto"
    workers: Annotated[int, Option(WORKERS, "N", "Each with a core to itself.")] = 1
    shards: Annotated[int, Option(SHARDS, "N", "Of the server; likewise.")] = 1
    cores: Annotated[int | None, _CORES] = None
    boards: Annotated[int | None, BOARDS] = None
    duration_s: Annotated[float, DURATION] = 600
    target: Annotated[Goal | None, _TARGET] = None
    calibrate: Annotated[bool | None, _CALIBRATE] = None
    effort_s: Annotated[float, _EFFORT] = 3
    seed: Annotated[int, Option(whole_number(0), "N", "Of layouts and latencies.")] = 0
    schedule: Annotated[tuple[Change, ...], SCHEDULE] = ()
    timeout_s: Annotated[float | None, TIMEOUT] = None
    hedge: Annotated[Hedge | None, HEDGE] = None
    trace: Annotated[int, TRACE] = 0


def predict(
    options: PredictOptions,
    variables: Mapping[str, object],
    out: Path | None = None,
    show: Callable[[Prediction], None] = lambda _: None,
) -> Prediction:
    """Simulate the contest that `options` describe, on a server with these `variables`.

    With `out` or traces, it is saved in a new folder. `show` gets it first, in case that fails.
    """
    check_strategy(options.strategy, options.solver)
    shard_settings(settings := settings_with(variables, options.schedule), options.shards)
    if options.target and moves_the_cap(settings.schedule):
        raise InputError("--target chooses the cap, so its schedule cannot set APP__MAX_BOARDS")
    with result_folder(out, Prediction.kind) if out or options.trace else nullcontext() as folder:
        show(prediction := _simulate(options, settings))
        if folder:
            with saving(prediction):
                prediction.save(folder)
    return prediction


def _simulate(options: PredictOptions, settings: Settings) -> Prediction:
    question = Question(**{name: getattr(options, name) for name in vars(Question())})
    costs = _costs(options.calibrate)
    traces = TraceKeeper(options.trace, options.seed) if options.trace else None
    with progress("Simulating", 1) as report:
        effort_s, seed = options.effort_s, options.seed
        answer = forecast(
            settings,
            question,
            costs,
            effort_s=effort_s,
            precision=0.005,
            seed=seed,
            report=report,
            traces=traces,
        )
    reasons, target = (
        list(_extrapolations(answer, settings, options.cores, costs, options.timeout_s)),
        None,
    )
    if options.target:
        score = ceil(options.target.over(options.duration_s))
        with progress("Sizing the cluster", 1) as report:
            is_a_rate = options.target.within_s is not None
            needs = plan_for(score, settings, question, costs, report, is_a_rate=is_a_rate)
        target = {"score": score, "needs": needs}
        beyond = _extrapolations(needs, settings, None, costs, options.timeout_s) if needs else ()
        reasons += [f"For the target: {each}" for each in beyond if each not in reasons]
    prediction = Prediction(
        **answer,
        target=target,
        extrapolating=bool(reasons),
        extrapolations=reasons,
        costs=asdict(costs),
        settings=settings.reported() | {"APP__SEED": settings.variables()["APP__SEED"]},
    )
    prediction.traces = traces.kept() if traces else ()
    return prediction


def _costs(anew: bool | None) -> Costs:
    """This machine's costs, measured now if need be; `TYPICAL` itself if that is forbidden."""
    costs = None if anew else calibrated_costs()
    if costs or anew is False:
        return costs or TYPICAL
    console.print("Measuring this machine's CPU costs with seven short contests...")
    with contest_stage(most_workers=1) as stage, progress("Calibrating", 1) as report:
        return calibrate(stage, report)


def _extrapolations(
    answer: Forecast,
    settings: Settings,
    shared_cores: int | None,
    costs: Costs,
    timeout_s: float | None,
) -> Iterator[str]:
    """Each way in which `answer` reaches beyond what this machine can check."""
    processes = answer["workers"] + answer["shards"]
    if costs is TYPICAL:
        yield "CPU costs are those of a Cortex-A78 core, not this machine's."
    if (needed := min(shared_cores or processes, processes)) > local_cores():
        yield (
            f"This takes {counted(needed, 'core')} and this machine has {local_cores()}. Each is "
            "assumed to be as quick as these, on a network as quick as loopback."
        )
    if processes > needed and answer["limited_by"] in CPU_LIMITS:
        yield (
            "Busy processes outnumber the cores, so the score depends on how the kernel switches "
            "between them; it may be off by 15%."
        )
    if timeout_s and answer["limited_by"] in CPU_LIMITS:
        yield (
            "On a busy processor each timeout's new connection causes more timeouts, so the "
            "score may be off by 30%."
        )
    if answer["requests_in_flight"] > MOST_CONNECTIONS * answer["shards"]:
        yield (
            f"{answer['requests_in_flight']:,} requests would be in flight, more than the "
            f"{MOST_CONNECTIONS:,} connections that a run opens to each shard; it may score less."
        )
    if settings.shape.cells > _LARGEST_CHECKED_CELLS:
        yield f"Costs measured on 9x9 boards are applied to {settings.shape}."
