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
from sweep_farm.driver.sharing import Holdings
from sweep_farm.runner import StrategyRunner
from sweep_farm.strategy import Ledger, Table
from sweep_farm.tuning import StrategyChoice
from sweep_farm.worker.context import ShardBrief, ShardContext
from sweep_farm.worker.pacer import StartPacer
from sweep_farm.worker.slots import BoardSlots
from sweep_farm.worker.stats import Fault, PlayStats

QUEUEING_OVERHEAD = 0.25


@dataclass(frozen=True)
class WorkerConfig:
    """`boards` is the number to keep outstanding, over all workers."""

    pick: StrategyChoice
    shards: Sequence[ShardBrief]
    boards: int


@dataclass(frozen=True)
class WorkerReport:
    """`tally` covers the time since the last report; `node_cpu` is the busy share of all cores."""

    tally: PlayStats
    open_boards: int
    seats_taken: int
    cpu_s: float
    node_cpu: float
    memory_bytes: int


class Worker:
    def __init__(self) -> None:
        self._seats: dict[str, BoardSlots] = {}
        self._tally = PlayStats()
        self._ledger = Ledger()
        self._rng = Random()
        self._thinkers = ThreadPoolExecutor(2, "think")
        self._cpu_s = 0.0
        # Or a thinking thread would keep the loop waiting 5 ms at a time for the interpreter.
        sys.setswitchinterval(0.0005)

    async def arrive(self) -> None:
        """Returns once Ray has placed this worker."""

    async def pulse(self) -> None:
        """Called on a thread of its own, to tell a very busy worker from one that is gone."""

    async def join(self, briefing: WorkerConfig, ticket: str, *, is_late: bool) -> None:
        """Get ready for a contest. One that is under way may have a shard down."""
        shards = briefing.shards
        self._factory = await asyncio.to_thread(briefing.pick.load, shards[0].settings)
        raise_file_limit()
        files = max_connections()
        tickets, dealer = (f"{ticket}-{number}" for number in count()), StartPacer()
        for shard in shards:
            pool = Pool(shard.url, max(min(shard.connections, files // len(shards)), 8))
            venue = ShardContext(shard, pool, Requests(shard.url), self._tally, self._thinkers)
            self._seats[shard.url] = BoardSlots(
                venue, partial(self._new_match, venue), tickets, dealer
            )
        reaching = [seats.venue.pool.reach() for seats in self._seats.values()]
        failures = [
            each for each in await asyncio.gather(*reaching, return_exceptions=True) if each
        ]
        if len(failures) >= (len(shards) if is_late else 1):
            raise failures[0]
        # A full collection would walk every imported module while replies wait.
        gc.collect()
        gc.freeze()
        gc.set_threshold(20_000)
        self._tally.take()
        self._cpu_s = process_time()
        psutil.cpu_percent()

    async def retune(self, briefing: WorkerConfig) -> None:
        """Play the coming boards by what is now known."""
        this_contest = self._seats
        factory = await asyncio.to_thread(briefing.pick.load, briefing.shards[0].settings)
        if this_contest and this_contest is self._seats:
            self._factory = factory
            for shard in briefing.shards:
                self._seats[shard.url].venue.brief = shard

    def _new_match(self, venue: ShardContext, shape: Shape) -> StrategyRunner:
        table = Table(shape, venue.brief.settings.latency, self._rng, self._ledger)
        return StrategyRunner(self._factory, table)

    async def sit(self, seats_by_shard: Mapping[str, int], inherited: Holdings) -> None:
        """Keep this many boards outstanding. Boards beyond that are finished, not dropped."""
        for url, seats in self._seats.items():
            for board_id in inherited.get(url, ()):
                seats.play(board_id, seats.venue.brief.settings.shape)
            seats.wanted = seats_by_shard.get(url, 0)
            seats.fill()

    async def finish(self) -> None:
        """Take no more boards, and return when the last is checked."""
        await self.sit({}, {})
        while any(seats.taken for seats in self._seats.values()):
            await asyncio.sleep(0.002)

    async def hurry(self) -> None:
        for seats in self._seats.values():
            seats.hurry()

    async def holdings(self) -> Holdings:
        """The boards that could not be found by their tickets if this worker died."""
        return {
            url: list(seats.boards)
            for url, seats in self._seats.items()
            if not seats.venue.brief.extended
        }

    async def report(self) -> WorkerReport:
        tally, ledger = self._tally.take(), self._ledger
        for seats in self._seats.values():
            pool = seats.venue.pool
            overhead = tally.move_overhead(seats.venue.brief.settings.latency)
            seats.pace(is_queueing=pool.full_s > 0 or overhead > QUEUEING_OVERHEAD)
            tally.faults[Fault.FAILED_CONNECTS] += pool.failed_connects
            tally.seconds["connections_full"] += pool.full_s / len(self._seats)
            pool.failed_connects, pool.full_s = 0, 0
        for name in ("solves", "solve_seconds", "warnings"):
            # Taken off rather than cleared: a thinking thread may be adding to it.
            sums = getattr(ledger, name)
            for key, amount in list(sums.items()):
                if amount:
                    sums[key] -= amount
                    getattr(tally, name)[key] = amount
        cpu_before, self._cpu_s = self._cpu_s, process_time()
        return WorkerReport(
            tally,
            open_boards=sum(len(seats.boards) for seats in self._seats.values()),
            seats_taken=sum(seats.taken for seats in self._seats.values()),
            cpu_s=self._cpu_s - cpu_before,
            node_cpu=psutil.cpu_percent() / 100,
            memory_bytes=psutil.Process().memory_info().rss,
        )

    async def leave(self) -> WorkerReport:
        """End the contest, and be ready for another."""
        for seats in self._seats.values():
            seats.abandon()
        report = await self.report()
        self._seats = {}
        gc.unfreeze()
        return report
