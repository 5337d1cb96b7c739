"""Contests from Python: one Ray and one crew of workers, and a fresh server for each contest."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from threading import Timer
from typing import Any

import uvloop

from sweep_core.errors import InputError
from sweep_core.settings import Settings
from sweep_farm.driver.metrics import FarmMetrics
from sweep_farm.driver.state import RunConfig, RunState
from sweep_farm.driver.summary import summarise
from sweep_lab.display.progress import console
from sweep_lab.runtime.exporter import exporting
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.ray_session import ray_session
from sweep_lab.runtime.servers import local_server

# Workers that mostly wait for replies can share a core.
LOCAL_WORKERS_A_CORE = 4
PLACEMENT_TIMEOUT_S = 45
AUTOSCALING_TIMEOUT_S = 600
NOTICE_AFTER_S = 8

_SLOW_START = "Still getting ready. A machine's first use of fast or auto compiles the solver."


@dataclass(frozen=True)
class RunOptions:
    """The options of `sweepfarm run` that shape a contest. `shards` is for its own server."""

    duration_s: float = 600
    strategy: str = "perfect"
    solver: str = "auto"
    workers: int | None = None
    min_workers: int | None = None
    boards: int | None = None
    shards: int = 1
    connections: int | None = None


def most_local_workers() -> int:
    return max(LOCAL_WORKERS_A_CORE * local_cores(), 8)


def check_local_workers(workers: int | None) -> None:
    if workers and workers > most_local_workers():
        raise InputError(
            f"this machine can place {most_local_workers()} workers, not {workers}; "
            "lower --workers, or give a larger cluster with --ray-address"
        )


def local_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def contest_stage(
    ray_address: str | None = None,
    most_workers: int | None = None,
    metrics_at: tuple[str, int] = ("127.0.0.1", 0),
) -> Iterator["Stage"]:
    """`most_workers` is the most that any contest will ask of a local Ray."""
    if not ray_address:
        check_local_workers(most_workers)
    metrics = FarmMetrics()
    with (
        exporting(metrics, "farm", *metrics_at),
        ray_session(ray_address, max(most_workers or 1, local_cores())),
    ):
        yield Stage(metrics, on_cluster=bool(ray_address))


class Stage:
    def __init__(self, metrics: FarmMetrics, *, on_cluster: bool) -> None:
        from sweep_farm.driver.pool import WorkerPool
        from sweep_lab.runtime.cluster import HeadNode

        self._metrics = metrics
        self._on_cluster = on_cluster
        self._crew = WorkerPool()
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
    ) -> dict[str, Any]:
        """The summary of one contest, at `urls` or else at a new server with `settings`.

        `watch` is called every second. A stop before the first board is a `KeyboardInterrupt`.
        """
        from sweep_farm.driver.contest import play_contest

        stop = StopRequests() if stop is None else stop
        if stop:
            raise KeyboardInterrupt
        notice = Timer(NOTICE_AFTER_S, console.print, [_SLOW_START])

        def show(standing: RunState) -> None:
            notice.cancel()
            self._metrics.update(standing, trial)
            watch(standing)

        boards = options.boards or settings.max_boards
        if not urls:  # a server that tells no cap may have a higher one than `settings`
            boards = min(boards, settings.max_boards)
        orders = self._orders(options, len(urls) or options.shards, boards)
        self._crew.resize(orders.workers)  # they start while the server does
        with ExitStack() as running:
            notice.start()
            running.callback(notice.cancel)
            urls = urls or running.enter_context(self._own_server(settings, options.shards))
            standing = uvloop.run(play_contest(orders, urls, self._crew, stop, show))
            self._metrics.await_last_scrape()
        return summarise(standing)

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

    def _orders(self, options: RunOptions, shards: int, boards: int) -> RunConfig:
        from sweep_lab.runtime.cluster import cluster_cpus

        cpus = cluster_cpus()
        # A shard is one core, and two workers can keep it busy.
        usual = cpus.now if self._on_cluster else min(local_cores() - 1, 2 * shards)
        workers = options.workers or max(min(usual, boards), options.min_workers or 1)
        can_grow = cpus.at_most > cpus.now
        at_first = options.min_workers or (max(min(workers, cpus.now), 1) if can_grow else workers)
        if at_first > workers:
            raise InputError(f"--min-workers {at_first} is more than --workers {workers}")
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
            at_first,
            AUTOSCALING_TIMEOUT_S if can_grow else PLACEMENT_TIMEOUT_S,
            options.boards,
            options.connections,
        )
