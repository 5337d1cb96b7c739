"""One worker in play, as the driver sees it: the calls to it, any of which may find it lost."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from ray.exceptions import RayError

from sweep_farm.driver.pool import WorkerHandle
from sweep_farm.driver.sharing import Holdings
from sweep_farm.worker.actor import WorkerConfig, WorkerReport

# For a worker that is alive but never gets round to answering, as under an endless strategy.
STUCK_LIMIT_S = 60
HOLDINGS_EVERY_S = 0.05

T = TypeVar("T")


class WorkerSession:
    """`ticket` and `holdings` are how the worker's boards are found once it is `lost`."""

    def __init__(
        self, member: WorkerHandle, ticket: str, on_report: Callable[[WorkerReport], None]
    ) -> None:
        self.ticket = ticket
        self.lost = asyncio.Event()
        self.report: WorkerReport | None = None
        self.has_left = False
        self._member = member
        self._actor = member.actor
        self._on_report = on_report
        self._seats: dict[str, int] | None = None
        self._inherited: Holdings = {}
        self._last_told: Holdings = {}
        self._reporting: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def holdings(self) -> Holdings:
        """Some may be checked already, which does no harm."""
        sources = self._inherited, self._last_told
        urls = self._inherited.keys() | self._last_told.keys()
        return {url: list({each for held in sources for each in held.get(url, ())}) for url in urls}

    def retune(self, briefing: WorkerConfig) -> None:
        self._spawn(self._hear(self._actor.retune.remote(briefing), None))

    def sit(self, seats: dict[str, int], inherited: Holdings) -> None:
        if inherited or seats != self._seats:
            self._seats, self._inherited = seats, inherited or self._inherited
            self._actor.sit.remote(seats, inherited)

    def follow_holdings(self) -> None:
        """For servers that have no tickets."""

        async def follow() -> None:
            while (holdings := await self._hear(self._actor.holdings.remote())) is not None:
                self._last_told = holdings or self._last_told
                await asyncio.sleep(HOLDINGS_EVERY_S)

        self._spawn(follow())

    def ask_for_report(self) -> "asyncio.Task[None]":
        """One at a time: a worker that is late is not asked again."""
        if self._reporting is None or self._reporting.done():
            self._reporting = self._spawn(self._take_report(self._actor.report.remote()))
        return self._reporting

    def finish(self) -> "asyncio.Task[None]":
        return self._spawn(self._hear(self._actor.finish.remote(), None))

    def hurry(self) -> None:
        self._actor.hurry.remote()

    def leave(self) -> "asyncio.Task[None]":
        async def leave() -> None:
            if self._reporting:
                await self._reporting
            await self._take_report(self._actor.leave.remote())
            self.has_left = not self.lost.is_set()

        return self._spawn(leave())

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _take_report(self, call: Awaitable[WorkerReport]) -> None:
        if report := await self._hear(call):
            self.report = report
            self._on_report(report)

    async def _hear(self, call: Awaitable[T], within_s: float | None = STUCK_LIMIT_S) -> T | None:
        """The call's result; or None, and the worker is lost."""
        try:
            return await self._member.hear(call, within_s)
        except (RayError, TimeoutError):
            self.lost.set()
            return None

    def _spawn(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
