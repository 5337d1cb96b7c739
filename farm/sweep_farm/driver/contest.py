"""One contest from start to end. The driver hears from each worker and server once a second."""

import asyncio
from collections.abc import Callable, Sequence, Sized
from contextlib import closing
from math import floor
from time import monotonic, process_time
from typing import Any

from sweep_core.errors import SweepfarmError, UnreachableError
from sweep_core.wire import QUESTIONS
from sweep_farm.client.pool import PATIENCE_S
from sweep_farm.driver.pool import WorkerPool
from sweep_farm.driver.servers import Servers
from sweep_farm.driver.state import RunConfig, RunState, Status, Stop
from sweep_farm.driver.supervisor import FALSE_STARTS, Supervisor
from sweep_farm.tuning import choose_strategy
from sweep_farm.worker.actor import WorkerConfig
from sweep_farm.worker.stats import Fault

LOADING_LIMIT_S = 600  # a machine's first use of a strategy may compile it
REPORTS_AWAITED_S = 0.5
OUTAGE_LIMIT_S = 30
OUTAGE_LIMIT_AT_THE_END_S = 5
# Longer than a worker waits before it takes a reply for lost.
SILENCE_IN_A_HURRY_S = PATIENCE_S + 2
# When the strategy is tuned anew, to the latencies measured at a server that does not tell them.
RETUNE_AT_S = (2, 12)
HOPELESS_FAILURES = 20


async def play_contest(
    orders: RunConfig,
    urls: Sequence[str],
    crew: WorkerPool,
    stop: Stop,
    show: Callable[[RunState], None],
) -> RunState:
    """Play, calling `show` every second and once more at the end."""
    crew.resize(orders.workers)
    with closing(Servers(urls)) as servers:
        roster = Supervisor(crew, on_loss=servers.reclaim)
        driver = _Driver(orders, servers, roster, stop, show)
        try:
            await driver.prepare()
            ending = await driver.finish(await driver.play())
        except BaseException as error:
            # The cancellation that follows an urgent stop is the order to leave at once.
            if not (stop.urgent and isinstance(error, asyncio.CancelledError)):
                await driver.clear_up()
            raise
        await driver.clear_up()
    driver.take_stock(ending)
    return driver.standing


class _Driver:
    def __init__(
        self,
        orders: RunConfig,
        servers: Servers,
        roster: Supervisor,
        stop: Stop,
        show: Callable[[RunState], None],
    ) -> None:
        self._orders, self._servers, self._roster = orders, servers, roster
        self._stop, self._show = stop, show
        self._ended_at: float | None = None
        self._score = self._last_answer_at_s = 0.0

    async def prepare(self) -> None:
        orders, roster = self._orders, self._roster
        await self._servers.contact()
        if not await self._await_workers(roster.arrived, orders.placement_timeout_s):
            raise UnreachableError(
                f"the cluster placed {len(roster.arrived)} of {orders.min_workers} workers in "
                f"{orders.placement_timeout_s:.0f} s; free some CPUs, or lower --workers"
            )
        await self._servers.survey(orders.boards)
        briefing = await self._write_briefing()
        roster.brief(briefing)
        if not await self._await_workers(roster.posts, LOADING_LIMIT_S):
            raise SweepfarmError(f"the workers did not load the strategy in {LOADING_LIMIT_S} s")
        await self._servers.take_baseline()
        self.standing = RunState(orders, briefing.pick, self._servers.settings, briefing.boards)
        self.standing.notes = self._servers.notes
        if orders.workers > briefing.boards:
            idle = orders.workers - briefing.boards
            self.standing.notes.append(f"{idle} of the workers had no board to play.")

    async def _await_workers(self, ready: Sized, within_s: float) -> bool:
        deadline = monotonic() + within_s
        while len(ready) < self._orders.min_workers and monotonic() < deadline:
            if self._roster.failure:
                raise self._roster.failure
            if self._stop:
                raise KeyboardInterrupt
            await asyncio.sleep(0.01)
        return len(ready) >= self._orders.min_workers

    async def _write_briefing(self) -> WorkerConfig:
        orders, servers = self._orders, self._servers
        boards = min(orders.boards or servers.cap, servers.cap)
        pick = await asyncio.to_thread(
            choose_strategy,
            orders.strategy,
            servers.settings,
            solver=orders.solver,
            workers=orders.workers,
            shards=len(servers.shards),
            boards=boards,
        )
        boards = boards if orders.boards else pick.boards
        return WorkerConfig(pick, servers.briefs(boards, orders), boards)

    async def _retune(self) -> None:
        for moment in RETUNE_AT_S if self._servers.surveys else ():
            await asyncio.sleep(moment - self._elapsed_s)
            briefing = await self._write_briefing()
            self._roster.brief(briefing)
            self.standing.pick, self.standing.boards_wanted = briefing.pick, briefing.boards

    @property
    def _elapsed_s(self) -> float:
        return (self._ended_at or monotonic()) - self._started_at

    async def play(self) -> Status:
        self._started_at, self._cpu_at_start_s = monotonic(), process_time()
        self._roster.start(self._servers.unplayed)
        self.take_stock(Status.PLAYING)
        retuning = asyncio.create_task(self._retune())
        while not (ending := self._reason_to_end()):
            next_tick_s = floor(self.standing.elapsed_s) + 1
            time_left_s = self._orders.duration_s - self._elapsed_s
            # A tick that could not wait for its reports would show a second without play.
            if self._elapsed_s >= next_tick_s and time_left_s >= REPORTS_AWAITED_S:
                await self._tick(Status.PLAYING)
            else:
                to_the_tick_s = max(next_tick_s - self._elapsed_s, 0.002)
                await asyncio.sleep(min(time_left_s, to_the_tick_s, 0.1))
        retuning.cancel()
        return ending

    def _reason_to_end(self) -> Status | None:
        total = self.standing.total
        if self._stop:
            return Status.INTERRUPTED
        if self._elapsed_s >= self._orders.duration_s:
            return Status.FINISHED
        if self._servers.all_silent_for_s > OUTAGE_LIMIT_S:
            return Status.SERVER_LOST
        if total.faults[Fault.STRATEGY_FAILURES] >= max(total.boards, HOPELESS_FAILURES):
            return Status.STRATEGY_FAILED
        if total.faults[Fault.WORKERS_LOST] >= FALSE_STARTS * self._orders.workers:
            return Status.WORKERS_LOST if total.has_only_lost_workers else None
        return None

    async def finish(self, ending: Status) -> Status:
        """Open boards are played out; failing that, checked as they stand; failing that, left."""
        waits_s = {key: each.high_ms / 1000 for key, each in self._servers.settings.latency.items()}
        slowest_s = max(waits_s.values())
        finished = self._roster.finish()
        await self._tick_until(finished, 30 + 10 * slowest_s, lambda: self._stop.urgent)
        if not finished.done():
            self._roster.hurry()
            self._last_answer_at_s = self._elapsed_s
            closing_s = sum(wait for endpoint, wait in waits_s.items() if endpoint not in QUESTIONS)
            await self._tick_until(
                finished,
                30 + closing_s,
                lambda: self._silence_s > SILENCE_IN_A_HURRY_S + closing_s,
            )
        self._ended_at = monotonic()
        if self._servers.any_silent_for_s > OUTAGE_LIMIT_AT_THE_END_S and not self._stop:
            return Status.SERVER_LOST
        return Status.INTERRUPTED if self._stop.urgent else ending

    async def clear_up(self) -> None:
        await self._roster.disband()
        await self._servers.settle_up()

    async def _tick_until(
        self, finished: asyncio.Future[Any], within_s: float, impatient: Callable[[], bool]
    ) -> None:
        deadline = monotonic() + within_s
        while not (finished.done() or impatient() or monotonic() > deadline or self._is_stuck()):
            await asyncio.wait([finished], timeout=0.1)
            if not finished.done() and self._elapsed_s >= self.standing.elapsed_s + 1:
                await self._tick(Status.FINISHING)

    @property
    def _silence_s(self) -> float:
        """Since a worker last reported an answer from a server."""
        return self._elapsed_s - self._last_answer_at_s

    def _is_stuck(self) -> bool:
        """Nothing is answered any more, and a server has gone."""
        is_idle = not self.standing.recent.latency
        return is_idle and self._servers.any_silent_for_s > OUTAGE_LIMIT_AT_THE_END_S

    async def _tick(self, status: Status) -> None:
        asked_at_s, within_s = self._elapsed_s, REPORTS_AWAITED_S
        await asyncio.gather(self._roster.collect(within_s), self._servers.look(within_s))
        self.take_stock(status, asked_at_s)

    def take_stock(self, status: Status, at_s: float | None = None) -> None:
        standing, roster = self.standing, self._roster
        at_s = self._elapsed_s if at_s is None else at_s
        reports = [post.report for post in roster.posts if post.report]
        standing.status = status
        standing.recent_s, standing.elapsed_s = at_s - standing.elapsed_s, at_s
        standing.recent = roster.news.take()
        standing.recent.add(self._servers.reclaimed.take())
        standing.total.add(standing.recent)
        if standing.recent.latency:
            self._last_answer_at_s = at_s
        if status is Status.FINISHED and standing.total.has_only_lost_workers:
            standing.status = Status.WORKERS_LOST
        self._servers.refine(standing.total.latency)
        standing.settings, standing.shards = self._servers.settings, self._servers.counts()
        standing.recent_points, self._score = standing.score - self._score, standing.score
        standing.workers_alive = len(roster.posts)
        standing.peak_workers = max(standing.peak_workers, len(roster.posts))
        standing.open_boards = sum(report.open_boards for report in reports)
        standing.peak_open_boards = max(standing.peak_open_boards, standing.open_boards)
        standing.worker_cpu_s = list(roster.cpu_s_by_place)
        standing.worker_memory_bytes = sum(report.memory_bytes for report in reports)
        busiest_node = max((report.node_cpu for report in reports), default=0)
        standing.node_busy_s += busiest_node * standing.recent_s
        standing.driver_cpu_s = process_time() - self._cpu_at_start_s
        self._show(standing)
