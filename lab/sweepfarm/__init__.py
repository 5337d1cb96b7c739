"""Sweepfarm from Python: a function for each command that measures, predicts or compares.

Keywords are the command's options, and take its text (`duration="30s"`) or a plain value. None
stands for the command's default. Each function returns a `Result`, also when a threshold fails:
`exit_code` says how it went. Bad input raises `InputError`, and a server or cluster that cannot be
reached `UnreachableError`. If the work is done but its files cannot be written, the error is an
`UnsavedResultError`, and has the result as its `result`.

The work is done in a child process, so these can be called from any thread or a notebook, and leave
the caller's signals, environment and Ray alone. Ctrl-C ends the work as it does the command, with
the results saved, and then raises `KeyboardInterrupt`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sweep_core.errors import ExitCode, InputError, SweepfarmError, UnreachableError
from sweep_core.files import typed_path
from sweep_farm.strategy import Strategy
from sweep_farm.tuning import UserClass
from sweep_lab import comparison
from sweep_lab.comparison.result import Comparison
from sweep_lab.experiments.examples import find_plan
from sweep_lab.experiments.result import ExperimentResult
from sweep_lab.experiments.runner import run_experiment
from sweep_lab.inputs.options import Placement
from sweep_lab.predictions import predictor
from sweep_lab.predictions.result import Prediction
from sweep_lab.reports.pictures import parse_picture, save_picture
from sweep_lab.results.ci_files import CiFiles
from sweep_lab.results.files import SUMMARY
from sweep_lab.results.result import Result, UnsavedResultError, saving
from sweep_lab.runtime.isolation import call_in_child
from sweep_lab.workloads.bench import BenchWorkload
from sweep_lab.workloads.bench.result import BenchResult
from sweep_lab.workloads.load import LoadWorkload
from sweep_lab.workloads.load.result import LoadResult
from sweep_lab.workloads.run import RunWorkload
from sweep_lab.workloads.run.result import RunResult
from sweep_lab.workloads.workload import R, Workload, measure

__all__ = [
    "BenchResult",
    "Comparison",
    "ExitCode",
    "ExperimentResult",
    "InputError",
    "LoadResult",
    "Prediction",
    "Result",
    "RunResult",
    "SweepfarmError",
    "UnreachableError",
    "UnsavedResultError",
    "bench",
    "compare",
    "experiment",
    "load",
    "predict",
    "run",
]


def run(
    *,
    duration: float | str | None = None,
    strategy: str | type[Strategy] | None = None,
    solver: str | None = None,
    server: str | Sequence[str] = (),
    header: str | Sequence[str] = (),
    ca_cert: str | Path | None = None,
    shards: int | None = None,
    boards: int | None = None,
    workers: int | None = None,
    min_workers: int | None = None,
    connections: int | None = None,
    ray_address: str | None = None,
    metrics_host: str | None = None,
    metrics_port: int | None = None,
    out: str | Path | None = None,
    timeout: float | str | None = None,
    hedge: str | None = None,
    background: float | str | None = None,
    trace: int | None = None,
    settings: Mapping[str, object] | None = None,
    schedule: str | Path | Sequence[Mapping[str, object]] | None = None,
    ui: bool = False,
) -> RunResult:
    """Play the contest with a farm of Ray workers.

    Args:
        duration: Seconds, or text such as "30s"; by default ten minutes.
        strategy: A built-in's name ("perfect" by default), "file.py:Class", or a class.
        solver: "auto", the default, or "cpsat" to leave every proof to CP-SAT.
        server: The URL of a running server, or of each shard. By default it starts its own.
        header: "Name: value" for every request, or several. Values are never shown or saved.
        ca_cert: A PEM file of the certificates to trust instead of the system's.
        shards: Processes of its own server; one by default.
        boards: Boards outstanding, over all workers; by default the server's cap.
        workers: Ray actors; by default, as the CPUs allow.
        min_workers: Begin with this many, and let the rest join as they are placed.
        connections: The most to each shard; by default, what the server can take.
        ray_address: A cluster to use instead of a private Ray on loopback.
        metrics_host: Where Prometheus scrapes the farm; loopback by default.
        metrics_port: The port for that; by default a free one.
        out: The folder for the results; by default a new one in `results/`.
        timeout: When to give up on a question or a deal and send it again, such as "200ms".
        hedge: When to send a copy of an unanswered question: "p95" of its latency, or "80ms".
        background: Requests a second that a load test sends to the same server meanwhile.
        trace: Keep this many boards, the worst among them, for the report to draw; 50 at most.
        settings: Variables for its own server, such as `{"LATENCY__HIT": 200}`.
        schedule: Changes to them over time: a TOML file, or a list of its `[[at]]` tables.
        ui: Serve a live page that can steer it, and print the address.
    """
    return _measure(RunWorkload, **locals())


def load(
    *,
    url: str | Sequence[str] = (),
    method: str | None = None,
    body: str | bytes | Mapping[str, object] | Sequence[object] | None = None,
    status: int | str | Sequence[int] | None = None,
    locustfile: str | Path | None = None,
    rate: float | str | None = None,
    users: int | None = None,
    duration: float | str | None = None,
    profile: str | None = None,
    shape: str | None = None,
    stages: str | None = None,
    warmup: float | str | None = None,
    processes: int | None = None,
    threshold: str | Sequence[str] = (),
    abort_on_fail: bool = False,
    find_capacity: bool = False,
    arrivals: str | None = None,
    timeout: float | str | None = None,
    server: str | Sequence[str] = (),
    header: str | Sequence[str] = (),
    ca_cert: str | Path | None = None,
    shards: int | None = None,
    ray_address: str | None = None,
    metrics_host: str | None = None,
    metrics_port: int | None = None,
    out: str | Path | None = None,
    settings: Mapping[str, object] | None = None,
    schedule: str | Path | Sequence[Mapping[str, object]] | None = None,
    ui: bool = False,
    junit: str | Path | None = None,
    markdown: str | Path | None = None,
) -> LoadResult:
    """Load-test any service, or the contest server, with Locust.

    Args:
        url: A URL, or a path on `server`, or several to take turns. "POST /cart" names a method.
        method: That of each URL; "GET" by default, or "POST" with a body.
        body: Text or bytes, a dict or list to send as JSON, or "@FILE". It is never saved.
        status: Those that count as served; by default 2xx and 304.
        locustfile: Your own, to run instead. `server` is its host, and `rate` counts its tasks.
        rate: Requests a second, or text like "60/m", however slow the server is. A search starts
            from it.
        users: Instead of a rate, users that each await their reply; five, or one a shard.
        duration: Seconds, or text; by default 30 s, 10 m for a soak, 4 s for a step of a search.
        profile: How boards are played: "realistic" (the default), "discovery" or "flood".
        shape: How the load varies: "steady" (the default), "ramp", "spike" or "soak".
        stages: Ramps to users, like "10s:100,1m:100,10s:0", or to rates, like "10s:500/s".
        warmup: How long to load before the duration, without measuring.
        processes: Locust processes that send; one by default.
        threshold: A condition such as "p99<80ms" or "p99.9<1s over 10s", or several.
        abort_on_fail: End the test as soon as a threshold fails.
        find_capacity: Search for the highest rate that holds the thresholds.
        arrivals: How a rate's requests are spaced: "even" (the default) or "poisson". The
            setting `APP__SEED` repeats Poisson's times.
        timeout: Until a request fails; by default 30 s, or what a contest server's settings allow.
        server: The URL of a running server, or of each shard. By default it starts its own.
        header: "Name: value" for every request, or several. Values are never shown or saved.
        ca_cert: A PEM file of the certificates to trust instead of the system's.
        shards: Processes of its own server; one by default.
        ray_address: A cluster on whose nodes the processes run.
        metrics_host: Where Prometheus scrapes the test; loopback by default.
        metrics_port: The port for that; by default a free one.
        out: The folder for the results; by default a new one in `results/`.
        settings: Variables for its own server, such as `{"APP__MAX_BOARDS": 1000}`.
        schedule: Changes to them over time: a TOML file, or a list of its `[[at]]` tables.
        ui: Serve a live page that can steer it, and print the address.
        junit: A file in which to write the checks as JUnit XML.
        markdown: A file in which to write the checks and figures as Markdown.
    """
    options = {name: value for name, value in locals().items() if name not in ("junit", "markdown")}
    with CiFiles("load", _path(junit), _path(markdown)) as files:
        files.write(result := _measure(LoadWorkload, **options))
    return result


def bench(
    *,
    board: str | None = None,
    layout: str | Path | None = None,
    games: int | None = None,
    first_click: str | None = None,
    policy: str | Path | Sequence[str | Path] = (),
    solver: str | None = None,
    seed: int | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    picture: str | Path | None = None,
    out: str | Path | None = None,
) -> BenchResult:
    """Measure win rates at the classic game. Every policy plays the same games.

    Args:
        board: A name or "WxH/M"; "expert" by default.
        layout: An .mbf file to play instead, from a random first cell in each game.
        games: For each policy; 1,000 by default.
        first_click: What the first click is promised: "none", "safe" (the default) or "opening".
        policy: A name ("best" by default) or a file from `train`, or several to compare.
        solver: With "cpsat", CP-SAT makes every proof of `safest` and `best`; "auto" by default.
        seed: The same seed deals the same games; 0 by default.
        workers: Ray workers, of one CPU each; by default all CPUs.
        ray_address: A cluster to use instead of a private Ray on loopback.
        picture: A .png, .svg or .pdf file in which to draw the win rates.
        out: A folder for the results; by default they are not saved.
    """
    options = {name: value for name, value in locals().items() if name != "picture"}
    path = picture and parse_picture(picture)
    result = _measure(BenchWorkload, **options)
    if path:
        with saving(result):
            save_picture(result.chart, path)
    return result


def predict(
    *,
    strategy: str | type[Strategy] | None = None,
    solver: str | None = None,
    workers: int | None = None,
    shards: int | None = None,
    cores: int | None = None,
    boards: int | None = None,
    duration: float | str | None = None,
    target: float | str | None = None,
    calibrate: bool | None = None,
    effort: float | str | None = None,
    seed: int | None = None,
    timeout: float | str | None = None,
    hedge: str | None = None,
    trace: int | None = None,
    out: str | Path | None = None,
    settings: Mapping[str, object] | None = None,
    schedule: str | Path | Sequence[Mapping[str, object]] | None = None,
) -> Prediction:
    """Predict a contest's score by playing it in virtual time.

    Args:
        strategy: A built-in's name ("perfect" by default), "file.py:Class", or a class.
        solver: "auto", the default, or "cpsat" to leave every proof to CP-SAT.
        workers: Each with a core to itself; one by default.
        shards: Of the server, each with a core to itself; one by default.
        cores: Workers and shards share this many cores instead.
        boards: Boards outstanding, over all workers; by default the server's cap.
        duration: Of the contest, in seconds or as text; by default ten minutes.
        target: Also find the cluster for this score, like "50M", or this rate, like "80k/s".
        calibrate: True measures this machine's CPU costs anew, and False never. By default they
            are measured the first time.
        effort: CPU time to simulate for; 3 s by default.
        seed: Of layouts and latencies; 0 by default.
        timeout: When to give up on a question or a deal and send it again, such as "200ms".
        hedge: When to send a copy of an unanswered question: "p95" of its latency, or "80ms".
        trace: Keep this many boards, the worst among them, for the report to draw; 50 at most.
        out: A folder for the results. By default only traced ones are saved, in `results/`.
        settings: The server's variables, such as `{"LATENCY__HIT": 200}`.
        schedule: Changes to them over time: a TOML file, or a list of its `[[at]]` tables.
    """
    typed = {name: value for name, value in locals().items() if name not in ("settings", "out")}
    options = predictor.PredictOptions.parse(typed)
    return call_in_child(predictor.predict, options, dict(settings or {}), _path(out))


def experiment(
    plan: str | Path | Mapping[str, Any],
    *,
    target: float | str | None = None,
    fresh: bool = False,
    ray_address: str | None = None,
    metrics_host: str | None = None,
    metrics_port: int | None = None,
    out: str | Path | None = None,
    strategy: str | type[Strategy] | None = None,
    settings: Mapping[str, object] | None = None,
    ui: bool = False,
    junit: str | Path | None = None,
    markdown: str | Path | None = None,
) -> ExperimentResult:
    """Sweep server variables and the options of a workload. The same call resumes a stopped one.

    Args:
        plan: A TOML file, an example's name, or a dict of a file's content, whose strategies may
            be classes. Its `service` is started for each trial.
        target: A rate such as "3000/s"; the findings say what it needs.
        fresh: Start anew, even if this plan was left unfinished.
        ray_address: A cluster to use instead of a private Ray on loopback.
        metrics_host: Where Prometheus scrapes the farm; loopback by default.
        metrics_port: The port for that; by default a free one.
        out: The folder for the results; by default a new one in `results/`.
        strategy: For every trial, unless the plan varies it.
        settings: Server variables for every trial, unless the plan varies them.
        ui: Serve a live page, and print its address.
        junit: A file in which to write the checks as JUnit XML.
        markdown: A file in which to write the checks and figures as Markdown.
    """
    placing = {name: value for name, value in locals().items() if name in vars(Placement())}
    with CiFiles("experiment", _path(junit), _path(markdown)) as files:
        placement = Placement.parse(placing)
        source = _portable(plan) if isinstance(plan, Mapping) else find_plan(str(plan))
        overrides = _portable({"target": target, "strategy": strategy, **(settings or {})})
        result = call_in_child(run_experiment, source, overrides, placement, _path(out), fresh, ui)
        files.write(result)
    return result


def compare(
    baseline: Result | str | Path,
    candidate: Result | str | Path,
    *,
    tolerance: str = "5%",
    gate: str | Sequence[str] = (),
    strict: bool = False,
    html: str | Path | None = None,
    junit: str | Path | None = None,
    markdown: str | Path | None = None,
) -> Comparison:
    """Say what changed between two results beyond noise.

    Args:
        baseline: A saved result, or the folder of one or of its repeats.
        candidate: Likewise, from after the change.
        tolerance: A loss up to this percentage is no regression.
        gate: The figures that can fail the comparison, such as "p99_ms", instead of the usual.
        strict: Also fail where noise could hide a regression.
        html: A file in which to write a page with charts.
        junit: A file in which to write the checks as JUnit XML.
        markdown: A file in which to write the checks and figures as Markdown.
    """
    with CiFiles("compare", _path(junit), _path(markdown)) as files:
        sides = _saved(baseline), _saved(candidate)
        gates = [gate] if isinstance(gate, str) else gate
        share = comparison.parse_tolerance(str(tolerance))
        files.write(result := comparison.compare(*sides, share, gates, strict, _path(html)))
    return result


def _measure(
    kind: type[Workload[R]], out: Any, settings: Any = None, ui: bool = False, **options: object
) -> R:
    return call_in_child(measure, kind, _portable(options), _path(out), _portable(settings), ui=ui)


def _portable(value: Any) -> Any:
    """Copy plain data for another process, which could not import a class from a cell."""
    if isinstance(value, Mapping):
        return {name: _portable(each) for name, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [_portable(each) for each in value]
    return UserClass.of(value) if isinstance(value, type | Strategy) else value


def _path(typed: str | Path | None) -> Path | None:
    return typed_path(typed) if typed else None


def _saved(side: Result | str | Path) -> Path:
    if not isinstance(side, Result):
        return typed_path(side)
    if not side.folder:
        raise InputError("only a saved result can be compared; give the function an `out`")
    return side.folder / SUMMARY  # the folder may hold later results too
