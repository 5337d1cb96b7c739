"""The Ray actor. It owns its boards from `/board` to `/check`; only reports leave it."""

import asyncio
import gc
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import count
from random import Random
from time import process_time

import psutil

from sweep_core.file_limit import max_connections, raise_file_limit
from sweep_core.game.geometry import Shape
from sweep_core.messages import Requests
from sweep_farm.client.pool import Pool
from sweep_farm.runner import StrategyRunner
from sweep_farm.strategy import Ledger, Table
from sweep_farm.tuning import StrategyChoice
from sweep_farm.worker.context import BoardsByShard, ShardConfig, ShardContext
from sweep_farm.worker.slots import BoardSlots, StartPacer
from sweep_farm.worker.stats import Fault, PlayStats

QUEUEING_OVERHEAD = 0.25


@dataclass(frozen=True)
class WorkerConfig:
    """What every worker plays by. `boards` is the number to keep open, over all workers."""

    choice: StrategyChoice
    shards: Sequence[ShardConfig]
    boards: int


@dataclass(frozen=True)
class WorkerReport:
    """A worker's figures since its last report. `node_cpu` is the busy share of all cores."""

    stats: PlayStats
    open_boards: int
    slots_taken: int
    cpu_s: float
    node_cpu: float
    memory_bytes: int


class Worker:
    def __init__(self) -> None:
        self._slots: dict[str, BoardSlots] = {}
        self._stats = PlayStats()
        self._ledger = Ledger()
        self._rng = Random()
        self._executor = ThreadPoolExecutor(2, "think")
        self._cpu_s = 0.0
        # By default a solver thread would hold the interpreter from the loop for 5 ms at a time.
        sys.setswitchinterval(0.0005)

    async def await_placement(self) -> None:
        """Return once Ray has placed this worker."""

    async def ping(self) -> None:
        """Answer from a thread of its own, so that a busy worker is not taken for dead."""

    async def join(self, config: WorkerConfig, ticket: str, *, is_late: bool) -> None:
        """Load the strategy and connect. Only a worker that `is_late` accepts a shard down."""
        shards = config.shards
        self._factory = await asyncio.to_thread(config.choice.load, shards[0].settings)
        raise_file_limit()
        files = max_connections()
        tickets, pacer = (f"{ticket}-{number}" for number in count()), StartPacer()
        for each in shards:
            pool = Pool(each.url, max(min(each.connections, files // len(shards)), 8))
            shard = ShardContext(each, pool, Requests(each.url), self._stats, self._executor)
            self._slots[each.url] = BoardSlots(
                shard, partial(self._new_runner, shard), tickets, pacer
            )
        reaching = [slots.shard.pool.reach() for slots in self._slots.values()]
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
        self._cpu_s = process_time()
        psutil.cpu_percent()

    async def retune(self, config: WorkerConfig) -> None:
        """Use a new configuration for the boards dealt from now on."""
        this_contest = self._slots
        factory = await asyncio.to_thread(config.choice.load, config.shards[0].settings)
        if this_contest and this_contest is self._slots:
            self._factory = factory
            for shard in config.shards:
                self._slots[shard.url].shard.config = shard

    def _new_runner(self, shard: ShardContext, shape: Shape) -> StrategyRunner:
        table = Table(shape, shard.config.settings.latency, self._rng, self._ledger)
        return StrategyRunner(self._factory, table)

    async def set_quota(self, quotas: Mapping[str, int], inherited: BoardsByShard) -> None:
        """Keep this many boards open at each shard. Any beyond it are finished, not dropped."""
        for url, slots in self._slots.items():
            for board_id in inherited.get(url, ()):
                slots.play(board_id, slots.shard.config.settings.shape)
            slots.quota = quotas.get(url, 0)
            slots.fill()

    async def finish(self) -> None:
        """Take no more boards, and return when the last is checked."""
        await self.set_quota({}, {})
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

    async def report(self) -> WorkerReport:
        stats, ledger = self._stats.take(), self._ledger
        for slots in self._slots.values():
            pool = slots.shard.pool
            overhead = stats.move_overhead(slots.shard.config.settings.latency) or 0
            slots.pace(is_queueing=pool.full_s > 0 or overhead > QUEUEING_OVERHEAD)
            stats.faults[Fault.FAILED_CONNECTS] += pool.failed_connects
            stats.seconds["connections_full"] += pool.full_s / len(self._slots)
            pool.failed_connects, pool.full_s = 0, 0
        for name in ("solves", "solve_seconds", "warnings"):
            # Subtracted rather than cleared: a solver thread may be adding to it.
            sums = getattr(ledger, name)
            for key, amount in list(sums.items()):
                if amount:
                    sums[key] -= amount
                    getattr(stats, name)[key] = amount
        cpu_before, self._cpu_s = self._cpu_s, process_time()
        return WorkerReport(
            stats,
            open_boards=sum(len(slots.boards) for slots in self._slots.values()),
            slots_taken=sum(slots.taken for slots in self._slots.values()),
            cpu_s=self._cpu_s - cpu_before,
            node_cpu=psutil.cpu_percent() / 100,
            memory_bytes=psutil.Process().memory_info().rss,
        )

    async def leave(self) -> WorkerReport:
        """End the contest, and be ready for another."""
        for slots in self._slots.values():
            slots.abandon()
        report = await self.report()
        self._slots = {}
        gc.unfreeze()
        return report
