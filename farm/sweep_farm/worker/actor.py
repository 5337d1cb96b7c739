"""The Ray actor. It owns its boards from `/board` to `/check`; only reports leave it."""

import asyncio
import gc
import sys
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from dataclasses import dataclass, fields
from functools import partial
from itertools import count
from random import Random
from time import monotonic, process_time

import psutil

from sweep_core.file_limit import max_connections, raise_file_limit
from sweep_core.game.geometry import Shape
from sweep_core.kernel_waits import seconds_awaiting_a_core
from sweep_core.messages import Requests
from sweep_farm.client.connection import LOST
from sweep_farm.client.pool import Pool
from sweep_farm.cpu_gauge import CpuGauge
from sweep_farm.policy import enough_boards
from sweep_farm.runner import StrategyRunner
from sweep_farm.strategy import Ledger, Table
from sweep_farm.tracing.keeper import HeldTrace, TraceKeeper
from sweep_farm.tracing.recorder import BoardRecorder
from sweep_farm.tuning import STRATEGY_NAMES, StrategyChoice
from sweep_farm.worker.context import BoardsByShard, ShardConfig, ShardContext
from sweep_farm.worker.output import CapturedOutput
from sweep_farm.worker.slots import BoardSlots, StartPacer
from sweep_farm.worker.stats import Fault, PlayStats

QUEUEING_OVERHEAD = 0.25
NETWORK_SAMPLES = 5


@dataclass(frozen=True)
class WorkerConfig:
    """What every worker plays by: `boards` to keep open, over all workers, for `duration_s`."""

    choice: StrategyChoice
    shards: Sequence[ShardConfig]
    boards: int
    duration_s: float
    traces: int = 0


@dataclass(frozen=True)
class WorkerReport:
    """A worker's figures of the `span_s` since its last report.

    Attributes:
        node_cpu: The busy share of all the cores of its machine.
        printed: The first lines that its strategy printed, and the number of others.
        traces: Those of its boards that may be among the ones kept. Their `began_s` is on its own
            clock, which read `clock_s` as it reported.
    """

    stats: PlayStats
    span_s: float
    open_boards: int
    slots_taken: int
    cpu_s: float
    node_cpu: float
    memory_bytes: int
    printed: tuple[list[str], int]
    traces: Sequence[HeldTrace] = ()
    clock_s: float = 0


class Worker:
    def __init__(self) -> None:
        self._slots: dict[str, BoardSlots] = {}
        self._stats = PlayStats()
        self._ledger = Ledger()
        self._traces: TraceKeeper | None = None
        self._rng = Random()
        self._cpu_gauge = _new_cpu_gauge()
        self._executor = ThreadPoolExecutor(2, "think")
        self._cpu_s = self._awaited_core_s = self._reported_at = 0.0
        self._output = CapturedOutput()
        self._contest = ExitStack()
        self._deadline: float | None = None
        # By default a solver thread would hold the interpreter from the loop for 5 ms at a time.
        sys.setswitchinterval(0.0005)

    async def ping(self) -> None:
        """Answer from a thread of its own, so that a busy worker is not taken for dead."""

    async def join(self, config: WorkerConfig, ticket: str, *, is_late: bool) -> None:
        """Load the strategy and connect. Only a worker that `is_late` accepts a shard down."""
        self._latest, shards = config, config.shards
        self._factory = await asyncio.to_thread(config.choice.load, shards[0].settings)
        self._loaded = config.choice.name
        raise_file_limit()
        files = max_connections()
        tickets, pacer = (f"{ticket}-{number}" for number in count()), StartPacer()
        self._traces = TraceKeeper(config.traces) if config.traces else None
        for each in shards:
            pool = Pool(each.url, max(min(each.connections, files // len(shards)), 8), each.access)
            requests = Requests(each.url, each.access, asks_in_query=each.has_ops_api)
            shard = ShardContext(each, pool, requests, self._stats, self._executor, self._traces)
            self._slots[each.url] = BoardSlots(
                shard, partial(self._new_runner, shard), tickets, pacer
            )
        reaching = [_connect(slots.shard) for slots in self._slots.values()]
        failures = [
            each for each in await asyncio.gather(*reaching, return_exceptions=True) if each
        ]
        if len(failures) >= (len(shards) if is_late else 1):
            raise failures[0]
        # A full collection would walk every imported module while replies wait.
        gc.collect()
        gc.freeze()
        gc.set_threshold(20_000)
        self._stats.take()
        self._cpu_gauge = _new_cpu_gauge()
        self._cpu_s, self._awaited_core_s = process_time(), seconds_awaiting_a_core()
        self._duration_s, self._deadline, self._reported_at = config.duration_s, None, monotonic()
        self._contest.enter_context(redirect_stdout(self._output))
        self._contest.enter_context(redirect_stderr(self._output))
        psutil.cpu_percent()

    async def retune(self, config: WorkerConfig) -> None:
        """Use a new configuration for the boards dealt from now on."""
        if not self._slots:
            return
        for shard in config.shards:
            self._slots[shard.url].reconfigure(shard)
        self._latest = config
        # A user's strategy is not fitted to the settings.
        if config.choice.name in STRATEGY_NAMES or config.choice.name != self._loaded:
            factory = await asyncio.to_thread(config.choice.load, config.shards[0].settings)
            if self._latest is config:
                self._factory, self._loaded = factory, config.choice.name

    def _new_runner(
        self, shard: ShardContext, shape: Shape, recorder: BoardRecorder | None
    ) -> StrategyRunner:
        latency = shard.config.settings.latency
        table = Table(shape, latency, self._rng, self._ledger, self._cpu_gauge.has_spare)
        return (recorder.runner if recorder else StrategyRunner)(self._factory, table)

    async def set_quota(self, quotas: Mapping[str, int], inherited: BoardsByShard) -> None:
        """Keep this many boards open at each shard. Any beyond it are finished, not dropped."""
        loop = asyncio.get_running_loop()
        if self._deadline is None:  # our own, in case the driver is too late to call `finish`
            self._deadline = loop.time() + self._duration_s
            self._contest.callback(loop.call_at(self._deadline, self._stop_dealing).cancel)
        for url, slots in self._slots.items():
            slots.shard.pool.keeps_idle = False
            for board_id in inherited.get(url, ()):
                slots.play(board_id, slots.shard.config.settings.shape, slots.new_recorder())
            slots.quota = quotas.get(url, 0) if loop.time() < self._deadline else 0
            slots.fill()

    def _stop_dealing(self) -> None:
        for slots in self._slots.values():
            slots.quota = 0

    async def finish(self) -> None:
        """Take no more boards, and return when the last is checked."""
        self._stop_dealing()
        while any(slots.taken for slots in self._slots.values()):
            await asyncio.sleep(0.002)

    async def cut_short(self) -> None:
        for slots in self._slots.values():
            slots.cut_short()

    async def board_ids(self) -> BoardsByShard:
        """The open boards at servers without tickets, for the driver to check in if we die."""
        return {
            url: list(slots.boards)
            for url, slots in self._slots.items()
            if not slots.shard.config.has_ops_api
        }

    async def report(self, busy_shards: Collection[str] = ()) -> WorkerReport:
        """Hand over the figures so far, and adjust to them. `busy_shards` have no CPU left."""
        stats, ledger = self._stats.take(), self._ledger
        self._hold_enough_boards(stats, busy_shards)
        for url, slots in self._slots.items():
            pool = slots.shard.pool
            overhead = stats.move_overhead(slots.shard.config.settings.latency) or 0
            slots.pace(is_queueing=pool.full_s > 0 or overhead > QUEUEING_OVERHEAD)
            stats.seconds["connections_full"] += pool.full_s / len(self._slots)
            stats.served[url], stats.failed[url], cuts = pool.window.take_counts()
            stats.faults[Fault.CONNECTION_CUTS] += cuts
            for cause, times in pool.failed_connects.items():
                stats.faults[Fault.FAILED_CONNECTS] += times
                stats.requests.note_failure(f"connecting: {cause}", times)
            pool.failed_connects.clear()
            pool.full_s = 0
        for name in (each.name for each in fields(Ledger)):
            # Subtracted rather than cleared: a solver thread may be adding to it.
            sums = getattr(ledger, name)
            for key, amount in list(sums.items()):
                if amount:
                    sums[key] -= amount
                    getattr(stats, name)[key] = amount
        cpu_before, self._cpu_s = self._cpu_s, process_time()
        awaited_before, self._awaited_core_s = self._awaited_core_s, seconds_awaiting_a_core()
        stats.seconds["awaiting_a_core"] = self._awaited_core_s - awaited_before
        reported_before, self._reported_at = self._reported_at, monotonic()
        return WorkerReport(
            stats,
            span_s=self._reported_at - reported_before,
            open_boards=sum(len(slots.boards) for slots in self._slots.values()),
            slots_taken=sum(slots.taken for slots in self._slots.values()),
            cpu_s=self._cpu_s - cpu_before,
            node_cpu=psutil.cpu_percent() / 100,
            memory_bytes=psutil.Process().memory_info().rss,
            printed=self._output.take(),
            traces=self._traces.take_new() if self._traces else (),
            clock_s=self._reported_at,
        )

    def _hold_enough_boards(self, stats: PlayStats, busy_shards: Collection[str]) -> None:
        in_use = {url: slots for url, slots in self._slots.items() if slots.quota}
        span_s = monotonic() - self._reported_at
        if any(
            slots.enough < slots.quota and slots.shard.config.paced for slots in in_use.values()
        ):
            stats.seconds["holding_fewer"] += span_s
        unqueued = stats.unqueued_boards(
            sum(slots.taken for slots in in_use.values()),
            span_s,
            is_server_busy=in_use.keys() <= set(busy_shards),
        )
        if unqueued is not None:
            quota = sum(slots.quota for slots in in_use.values())
            for slots in in_use.values():
                slots.enough = min(enough_boards(unqueued * slots.quota / quota), 2 * slots.enough)

    async def leave(self) -> WorkerReport:
        """End the contest, and be ready for another."""
        for slots in self._slots.values():
            slots.abandon()
        report = await self.report()
        self._slots = {}
        self._contest.close()
        gc.unfreeze()
        return report


def _new_cpu_gauge() -> CpuGauge:
    return CpuGauge(monotonic, lambda: process_time() + seconds_awaiting_a_core())


async def _connect(shard: ShardContext) -> None:
    """Reach a shard, and time the network while it is idle. Any status will do for that."""
    await shard.pool.reach()
    request = shard.requests.bare("GET", "/health")
    trips = [await shard.pool.request(request) for _ in range(NETWORK_SAMPLES)]
    shard.network_s = min((each.seconds for each in trips if each.status != LOST), default=0)
    await shard.pool.open_ahead(shard.config.connections_ahead)
