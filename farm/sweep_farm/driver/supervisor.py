"""The workers in one contest: each is configured once placed, and replaced if it is lost."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from time import monotonic
from typing import Any

from ray.exceptions import RayError, RayTaskError

from sweep_core.errors import SweepfarmError
from sweep_farm.driver.pool import WorkerHandle, WorkerPool, WorkerSession
from sweep_farm.driver.quotas import share_boards, share_quotas
from sweep_farm.nodes import NodeMeter, WorkerNode, WorkerTime
from sweep_farm.policy import backoff_s
from sweep_farm.tracing.keeper import HeldTrace
from sweep_farm.worker.actor import WorkerConfig, WorkerReport
from sweep_farm.worker.context import BoardsByShard
from sweep_farm.worker.output import LINES_A_REPORT
from sweep_farm.worker.stats import Fault, PlayStats

MOST_FAILED_STARTS = 3
LAST_REPORTS_AWAITED_S = 5
# Refusals are reported up to a second after they were met.
HANDOVER_REPORTED_S = 2


class Supervisor:
    """Keeps the wanted number of workers in play, with one task for each.

    A worker is in `placed` once Ray has started it, and in `sessions`, by its index, once it has
    joined. `on_loss` gets the ticket and board ids of a worker whose boards need checking in.
    """

    def __init__(
        self, pool: WorkerPool, ticket_group: str, on_loss: Callable[[str, BoardsByShard], None]
    ) -> None:
        self.placed: set[WorkerHandle] = set()
        self.sessions: dict[int, WorkerSession] = {}
        self.new_stats = PlayStats()
        self.new_traces: list[HeldTrace] = []
        self.cpu_s_by_index = list[float]()
        self.meter = NodeMeter()
        self.failure: SweepfarmError | None = None
        self._printed: list[str] = []
        self._lines_dropped = 0
        self._pool = pool
        self._ticket_group = ticket_group
        self._on_loss = on_loss
        self._is_configured = asyncio.Event()
        self._unplayed: BoardsByShard = {}
        self._is_playing = self._is_ending = False
        self._sharers, self._handing_over_until = 0, 0.0
        self._tasks: list[asyncio.Task[None]] = []
        # By index, for each worker that is wanted, the event that retires it.
        self._wanted: dict[int, asyncio.Event] = {}
        for handle in pool.handles:
            self._add(handle)

    def resize(self, workers: int) -> None:
        """Add workers, or retire the newest, which first play out their boards."""
        while len(self._wanted) < workers:
            self._add(self._pool.add())
        while len(self._wanted) > workers:
            idle = self._wanted.keys() - self.sessions.keys()
            self._wanted.pop(index := max(idle or self._wanted)).set()
            if idle:
                self._tasks[index].cancel()
        self._rebalance()

    @property
    def is_handing_over(self) -> bool:
        """Whether slots are passing between workers, so that the new holder's deals are refused."""
        return monotonic() < self._handing_over_until

    def _add(self, handle: WorkerHandle) -> None:
        index = len(self._tasks)
        self._wanted[index] = asyncio.Event()
        self.cpu_s_by_index.append(0)
        self._tasks.append(asyncio.create_task(self._keep_running(index, handle)))

    def configure(self, config: WorkerConfig) -> None:
        """Give the workers their configuration: before play, and whenever more is known."""
        self._config = config
        self._is_configured.set()
        for session in self.sessions.values():
            session.retune(config)
        self._rebalance()

    def start(self, unplayed: BoardsByShard) -> None:
        """Begin play. The workers take over the boards in `unplayed`, which is then emptied."""
        self._unplayed, self._is_playing, self._started_at = unplayed, True, monotonic()
        self._rebalance()

    async def collect(self, within_s: float, busy_shards: list[str]) -> None:
        """Ask for reports; one that comes later is counted then."""
        asked = [session.ask_for_report(busy_shards) for session in self.sessions.values()]
        await _wait(asked, within_s)

    def take_printed(self) -> list[str]:
        """The first lines that strategies have printed since the last call."""
        lines, dropped, self._printed, self._lines_dropped = (
            self._printed,
            self._lines_dropped,
            [],
            0,
        )
        return [*lines, f"(and {dropped:,} more lines, not shown)"] if dropped else lines

    def finish(self) -> "asyncio.Future[Any]":
        """Deal no more; the future is done when every open board is checked or its worker lost."""
        self._is_ending = True
        return asyncio.gather(
            *(session.finish() for session in self.sessions.values()), return_exceptions=True
        )

    def cut_short(self) -> None:
        for session in self.sessions.values():
            session.cut_short()

    async def shut_down(self) -> None:
        """Take the last reports. Kill any worker that gives none, or still holds boards."""
        self._is_ending = True
        await _wait([session.leave() for session in self.sessions.values()], LAST_REPORTS_AWAITED_S)
        for task in self._tasks:
            task.cancel()
        await _wait(self._tasks)

    async def _keep_running(self, index: int, handle: WorkerHandle) -> None:
        try:
            for losses in count(1):
                try:
                    await self._run_worker(index, handle)
                except RayError as error:
                    is_fatal = isinstance(error, RayTaskError) or losses >= MOST_FAILED_STARTS
                    if is_fatal and not self._is_playing:
                        self.failure = _as_one_line(error)
                self._pool.remove(handle)
                if self._is_ending or self.failure or index not in self._wanted:
                    return
                await asyncio.sleep(backoff_s(losses - 1))
                handle = self._pool.add()
        finally:
            if index not in self._wanted:
                self._pool.remove(handle)

    async def _run_worker(self, index: int, handle: WorkerHandle) -> None:
        """Keep one worker in play until it is lost, retired or, at the contest's end, cancelled."""
        retired = self._wanted[index]
        handle.node = await handle.actor.await_placement.remote()
        self.placed.add(handle)
        ticket = self._ticket_group + secrets.token_hex(4)
        session = WorkerSession(handle, ticket, partial(self._count, index, handle.node))
        try:
            await self._is_configured.wait()
            given = self._config
            played_s = monotonic() - self._started_at if self._is_playing else 0
            its_config = replace(given, duration_s=given.duration_s - played_s)
            await handle.actor.join.remote(its_config, session.ticket, is_late=self._is_playing)
            if given is not self._config:
                session.retune(self._config)
            if not all(shard.has_ops_api for shard in given.shards):
                session.poll_board_ids()
            self.sessions[index] = session
            self._rebalance()
            await _first_of(session.lost, retired)
            for step in session.finish, session.leave:
                if not session.lost.is_set():
                    await step()
        finally:
            self._release(index, handle, session)

    def _release(self, index: int, handle: WorkerHandle, session: WorkerSession) -> None:
        """End a session. Only a worker that left with no boards is kept for the next contest."""
        session.close()
        self.placed.discard(handle)
        if session.has_left and session.report and not session.report.slots_taken:
            if index not in self._wanted:
                del self.sessions[index]
            return
        self._pool.remove(handle)
        if self.sessions.pop(index, None):
            self.new_stats.faults[Fault.WORKERS_LOST] += not session.has_left
            self.new_stats.faults[Fault.WORKERS_STUCK] += session.is_stuck
            self._on_loss(session.ticket, session.board_ids)
            self._rebalance()

    def _count(self, index: int, node: WorkerNode, report: WorkerReport) -> None:
        span_s, awaiting_s = report.span_s, report.stats.seconds["awaiting_a_core"]
        time = WorkerTime(span_s, report.cpu_s, awaiting_s, span_s * report.node_cpu)
        self.meter.add(node, index, time)
        self.new_stats.add(report.stats)
        self.cpu_s_by_index[index] += report.cpu_s
        for each in report.traces:
            began_at = monotonic() - (report.clock_s - each.trace.began_s)  # on our own clock
            each.trace.began_s = round(max(began_at - self._started_at, 0), 3)
            each.trace.worker = index + 1
            self.new_traces.append(each)
        if self.is_handing_over and (session := self.sessions.get(index)):
            quota = session.quota if index in self._wanted else 0
            if report.slots_taken > quota:
                self._handing_over_until = monotonic() + HANDOVER_REPORTED_S
        (lines, dropped), room = report.printed, LINES_A_REPORT - len(self._printed)
        self._printed += lines[:room]
        self._lines_dropped += dropped + len(lines[room:])

    def _rebalance(self) -> None:
        playing = [session for index, session in self.sessions.items() if index in self._wanted]
        if not (self._is_playing and playing) or self._is_ending:
            return
        if self._sharers not in (0, len(playing)):
            self._handing_over_until = monotonic() + HANDOVER_REPORTED_S
        self._sharers = len(playing)
        caps = {shard.url: shard.settings.max_boards for shard in self._config.shards}
        shares = share_quotas(self._config.boards, caps, len(playing))
        inherited = share_boards(self._unplayed, shares)
        self._unplayed.clear()
        for session, quotas, boards in zip(playing, shares, inherited, strict=True):
            session.set_quota(quotas, boards)


async def _wait(tasks: "list[asyncio.Task[None]]", within_s: float | None = None) -> None:
    if tasks:
        await asyncio.wait(tasks, timeout=within_s)


async def _first_of(*events: asyncio.Event) -> None:
    waits = [asyncio.create_task(event.wait()) for event in events]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for each in waits:
            each.cancel()


def _as_one_line(error: RayError) -> SweepfarmError:
    if isinstance(error, RayTaskError) and isinstance(error.cause, SweepfarmError):
        return type(error.cause)(f"on a worker: {error.cause}")
    return SweepfarmError(f"a worker could not start: {str(error).strip().splitlines()[-1]}")
