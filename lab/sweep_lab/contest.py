"""Contests on one Ray and one pool of workers, with a new server for each."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from threading import Timer
from typing import Annotated, Any, Protocol

import msgspec

from sweep_core.cores import local_cores
from sweep_core.durations import parse_duration
from sweep_core.errors import InputError
from sweep_core.schedule import scheduled, stages
from sweep_core.settings import Change, Settings
from sweep_farm.driver.metrics import FarmMetrics
from sweep_farm.driver.state import RunConfig, RunState
from sweep_farm.driver.summary import summarise
from sweep_farm.policy import Hedge, RequestPolicy, parse_hedge
from sweep_farm.tracing.keeper import MOST_TRACES
from sweep_farm.tuning import SOLVERS, STRATEGY_NAMES, StrategySpec, UserClass
from sweep_lab.display.progress import console
from sweep_lab.inputs.options import (
    WORKERS,
    Option,
    ServerOptions,
    duration_or_none,
    one_of,
    text,
    whole_number,
)
from sweep_lab.runtime.exporter import exporting
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.probes import run_async
from sweep_lab.runtime.ray_session import ray_session
from sweep_lab.runtime.servers import local_server

# Workers that mostly wait for replies can share a core.
LOCAL_WORKERS_A_CORE = 4
PLACEMENT_TIMEOUT_S = 45
AUTOSCALING_TIMEOUT_S = 600
NOTICE_AFTER_S = 8

_SLOW_START = "Still getting ready. A machine's first use of fast or auto compiles the solver."


def _read_strategy(value: object) -> StrategySpec:
    if isinstance(value, str | os.PathLike):
        spec = str(value).strip()
        return spec.lower() if spec.lower() in STRATEGY_NAMES else spec
    return value if isinstance(value, UserClass) else UserClass.of(value)


STRATEGY = Option(
    _read_strategy,
    "NAME",
    f"{', '.join(STRATEGY_NAMES)}, or your own as path/to/file.py:Class.",
    names_a_file=True,
)
SOLVER = Option(one_of(SOLVERS), "|".join(SOLVERS), "With cpsat, CP-SAT proves everything.")
DURATION = Option(parse_duration, "DURATION", "Of the contest, like 30 or 30s.  [default: 10m]")
BOARDS = Option(
    whole_number(), "N", "Boards outstanding, over all workers.  [default: the server's cap]"
)
_WORKERS = Option(WORKERS, "N", "Ray actors.  [default: by the CPUs at hand]")
_MIN_WORKERS = Option(
    WORKERS, "N", "Begin with this many; the rest join as they are placed.  [default: all that fit]"
)
TIMEOUT = Option(
    duration_or_none,
    "DURATION",
    "Give up on a question or a deal after this, like 200ms, and send it again with twice as "
    "long.  [default: 5s past its longest wait]",
)
HEDGE = Option(
    text(parse_hedge),
    "p95|80ms",
    "Send a question again if it is not answered by this percentile of its latency, or by this "
    "time. The first reply counts.",
)
TRACE = Option(
    whole_number(0, MOST_TRACES),
    "N",
    f"Keep up to {MOST_TRACES} boards, the worst among them, and draw each in the report.",
)
_CONNECTIONS = Option(
    whole_number(8),
    "N",
    "The most to each shard.  [default: what the server can take, or 1000 if it does not say]",
)


@dataclass(frozen=True)
class RunOptions(ServerOptions):
    """The options of `sweepfarm run` that shape a contest; `sweepfarm.run` describes each."""

    duration_s: Annotated[float, DURATION] = 600
    strategy: Annotated[StrategySpec, STRATEGY] = "perfect"
    solver: Annotated[str, SOLVER] = "auto"
    workers: Annotated[int | None, _WORKERS] = None
    min_workers: Annotated[int | None, _MIN_WORKERS] = None
    boards: Annotated[int | None, BOARDS] = None
    connections: Annotated[int | None, _CONNECTIONS] = None
    timeout_s: Annotated[float | None, TIMEOUT] = None
    hedge: Annotated[Hedge | None, HEDGE] = None
    trace: Annotated[int, TRACE] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers and (least := self.min_workers or 0) > self.workers:
            raise InputError(f"--min-workers {least} is more than --workers {self.workers}")


class Background(Protocol):
    """A load of `rate` flags a second beside a contest. It holds a board on each shard."""

    rate: float

    def start(self, urls: Sequence[str]) -> None:
        """Return once the load is flowing."""

    def stop(self) -> None:
        """End the load, if it was started."""


@contextmanager
def contest_stage(
    ray_address: str | None = None,
    most_workers: int | None = None,
    metrics_at: tuple[str, int] = ("127.0.0.1", 0),
) -> Iterator["Stage"]:
    """Start or join Ray in this process, and yield a `Stage` on which to play contests.

    Args:
        ray_address: A cluster to join. By default, a private Ray starts on loopback.
        most_workers: The most workers that any contest will ask of a private Ray.
        metrics_at: The host and port at which Prometheus scrapes the farm; port 0 is any free one.
    """
    room = max(LOCAL_WORKERS_A_CORE * local_cores(), 8)
    if not ray_address and (most_workers or 0) > room:
        raise InputError(
            f"this machine can place {room} workers, not {most_workers}; "
            "lower --workers, or give a larger cluster with --ray-address"
        )
    metrics = FarmMetrics()
    with (
        exporting(metrics, "farm", *metrics_at),
        ray_session(ray_address, room),
    ):
        yield Stage(metrics, on_cluster=bool(ray_address))


class Stage:
    """Plays contests one after another, on workers that it keeps between them."""

    def __init__(self, metrics: FarmMetrics, *, on_cluster: bool) -> None:
        from sweep_farm.driver.pool import WorkerPool
        from sweep_lab.runtime.cluster import HeadNode

        self._metrics = metrics
        self._on_cluster = on_cluster
        self._pool = WorkerPool()
        self._head: HeadNode | None = None

    def play(
        self,
        options: RunOptions,
        settings: Settings,
        urls: Sequence[str] = (),
        *,
        stop: StopRequests | None = None,
        watch: Callable[[RunState], None] = lambda _: None,
        trial: str = "",
        option_changes: Sequence[Change] = (),
        background: Background | None = None,
    ) -> dict[str, Any]:
        """Play one contest, and return what `sweepfarm run --json` prints.

        Args:
            options: How to play.
            settings: For the new server that the contest gets.
            urls: The shards of a running server, to play instead of a new one.
            stop: Ends the contest early. Before the first board, that is a `KeyboardInterrupt`.
            watch: Called every second, and once more at the end, when its `traces` are complete.
            trial: A label for the contest's metrics.
            option_changes: Another thread may append changes of boards, workers or strategy.
            background: Runs from just before the contest until after the server's last count.
        """
        from sweep_farm.driver.contest import play_contest

        stop = StopRequests() if stop is None else stop
        if stop:
            raise KeyboardInterrupt
        notice = Timer(NOTICE_AFTER_S, console.print, [_SLOW_START])

        def show(state: RunState) -> None:
            notice.cancel()
            self._metrics.update(state, trial)
            watch(state)

        if options.schedule and (urls or options.servers):
            raise InputError("a stage follows a schedule only on a server of its own")
        if options.schedule and not settings.schedule:
            settings = scheduled(settings, options.schedule)
        cap = max(each.max_boards for each in stages(settings)) if not urls else settings.max_boards
        urls = urls or options.servers
        shards = len(urls) or options.shards
        cap -= shards if background else 0
        boards = options.boards or cap
        if not urls:  # a server that reports no cap may have a higher one than `settings`
            boards = min(boards, cap)
        config = self._config(options, shards, boards)
        config = replace(config, background=background.rate if background else 0)
        self._pool.resize(config.workers)  # they start while the server does
        with ExitStack() as running:
            notice.start()
            running.callback(notice.cancel)
            urls = urls or running.enter_context(self._own_server(settings, options.shards))
            start = partial(background.start, urls) if background else None
            contest = play_contest(config, urls, self._pool, stop, show, option_changes, start)
            try:
                state = run_async(contest)
            finally:
                if background:
                    background.stop()
            self._metrics.await_last_scrape()
        summary: dict[str, Any] = msgspec.to_builtins(summarise(state))
        return summary

    @contextmanager
    def _own_server(self, settings: Settings, shards: int) -> Iterator[list[str]]:
        from sweep_lab.runtime.cluster import HeadNode

        if self._on_cluster:
            self._head = self._head or HeadNode()
            with self._head.serving(settings, shards) as urls:
                yield urls
        else:
            with local_server(settings, shards) as server:
                yield server.urls

    def _config(self, options: RunOptions, shards: int, boards: int) -> RunConfig:
        from sweep_lab.runtime.cluster import cluster_cpus

        cpus = cluster_cpus()
        # A shard is one core, and two workers can keep it busy.
        usual = cpus.now if self._on_cluster else min(local_cores() - 1, 2 * shards)
        workers = options.workers or max(min(usual, boards), options.min_workers or 1)
        can_grow = cpus.at_most > cpus.now
        if (needed := options.min_workers or workers) > cpus.at_most:
            raise InputError(
                f"the cluster can place {cpus.at_most} workers, not {needed}; lower --workers, "
                "or give --min-workers to begin with fewer while nodes are added"
            )
        return RunConfig(
            options.duration_s,
            options.strategy,
            options.solver,
            workers,
            options.min_workers or (max(min(workers, cpus.now), 1) if can_grow else workers),
            AUTOSCALING_TIMEOUT_S if can_grow else PLACEMENT_TIMEOUT_S,
            options.boards,
            options.connections,
            options.access,
            RequestPolicy(options.timeout_s, options.hedge),
            traces=options.trace,
        )
