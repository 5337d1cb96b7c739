"""One worker in play, as the driver sees it: the calls to it, any of which may find it lost."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from ray.exceptions import RayError

from sweep_farm.driver.pool import WorkerHandle
from sweep_farm.worker.actor import WorkerConfig, WorkerReport
from sweep_farm.worker.context import BoardsByShard

# For a worker that is alive but never gets round to answering, as under an endless strategy.
STUCK_LIMIT_S = 60
BOARD_IDS_EVERY_S = 0.05

T = TypeVar("T")


class WorkerSession:
    """The driver's calls to one worker in one contest. Any of them may find it `lost`.

    Its open boards are then found by its `ticket`, or in `board_ids`.
    """

    def __init__(
        self, handle: WorkerHandle, ticket: str, on_report: Callable[[WorkerReport], None]
    ) -> None:
        self.ticket = ticket
        self.lost = asyncio.Event()
        self.report: WorkerReport | None = None
        self.has_left = False
        self._handle = handle
        self._actor = handle.actor
        self._on_report = on_report
        self._quotas: dict[str, int] | None = None
        self._inherited: BoardsByShard = {}
        self._reported: BoardsByShard = {}
        self._reporting: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def board_ids(self) -> BoardsByShard:
        """The boards last known to be the worker's. Some may be checked, which does no harm."""
        sources = self._inherited, self._reported
        urls = self._inherited.keys() | self._reported.keys()
        return {url: list({each for held in sources for each in held.get(url, ())}) for url in urls}

    def retune(self, config: WorkerConfig) -> None:
        self._spawn(self._await_call(self._actor.retune.remote(config), None))

    def set_quota(self, quotas: dict[str, int], inherited: BoardsByShard) -> None:
        if inherited or quotas != self._quotas:
            self._quotas, self._inherited = quotas, inherited or self._inherited
            self._actor.set_quota.remote(quotas, inherited)

    def poll_board_ids(self) -> None:
        """Keep `board_ids` up to date, for servers that have no tickets."""

        async def follow() -> None:
            while (board_ids := await self._await_call(self._actor.board_ids.remote())) is not None:
                self._reported = board_ids or self._reported
                await asyncio.sleep(BOARD_IDS_EVERY_S)

        self._spawn(follow())

    def ask_for_report(self) -> "asyncio.Task[None]":
        """Request a report, unless the last request is still unanswered."""
        if self._reporting is None or self._reporting.done():
            self._reporting = self._spawn(self._take_report(self._actor.report.remote()))
        return self._reporting

    def finish(self) -> "asyncio.Task[None]":
        return self._spawn(self._await_call(self._actor.finish.remote(), None))

    def cut_short(self) -> None:
        self._actor.cut_short.remote()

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
        if report := await self._await_call(call):
            self.report = report
            self._on_report(report)

    async def _await_call(
        self, call: Awaitable[T], within_s: float | None = STUCK_LIMIT_S
    ) -> T | None:
        """Return the call's result, or mark the worker lost and return None."""
        try:
            return await self._handle.await_call(call, within_s)
        except (RayError, TimeoutError):
            self.lost.set()
            return None

    def _spawn(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
