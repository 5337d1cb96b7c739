"""The worker actors as the driver sees them: their pool, and the calls to each."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError

from sweep_farm.nodes import WorkerNode, this_node
from sweep_farm.worker.actor import Worker, WorkerConfig, WorkerReport
from sweep_farm.worker.context import BoardsByShard

# Ray itself takes half a minute to give up on a node that has gone quiet.
PING_AFTER_S = 2
PING_TIMEOUT_S = 7
# For a worker that is alive but never gets round to answering, as under an endless strategy.
STUCK_LIMIT_S = 60
BOARD_IDS_EVERY_S = 0.05

T = TypeVar("T")


class WorkerActor(Worker):
    """A worker as Ray runs it. Over ray://, only a method's declaration can give it a thread."""

    async def await_placement(self) -> WorkerNode:
        """Return, once Ray has placed this worker, its node."""
        return this_node(ray.get_runtime_context().get_node_id())

    @ray.method(concurrency_group="ping")
    async def ping(self) -> None:  # type: ignore[override]
        await super().ping()


# A whole CPU each, which is the demand that an autoscaler sees. No restarts by Ray: they would
# hide a death, and with it the boards that need checking in.
_RemoteWorker = ray.remote(  # type: ignore[call-overload]
    num_cpus=1, scheduling_strategy="SPREAD", concurrency_groups={"ping": 1}
)(WorkerActor)


class WorkerHandle:
    node: WorkerNode  # once it is placed

    def __init__(self) -> None:
        self.actor: Any = _RemoteWorker.remote()


class WorkerPool:
    """The actors. They outlast a contest, so that an experiment pays for their start once."""

    def __init__(self) -> None:
        self.handles: list[WorkerHandle] = []

    def resize(self, workers: int) -> None:
        """Add or kill workers, without waiting: Ray places new ones as CPUs come free."""
        for surplus in self.handles[workers:]:
            self.remove(surplus)
        while len(self.handles) < workers:
            self.add()

    def add(self) -> WorkerHandle:
        self.handles.append(WorkerHandle())
        return self.handles[-1]

    def remove(self, handle: WorkerHandle) -> None:
        if handle in self.handles:
            self.handles.remove(handle)
            ray.kill(handle.actor)


class WorkerSession:
    """The driver's calls to one worker in one contest. Any of them may find it `lost`.

    Its open boards are then found by its `ticket`, or in `board_ids`.
    """

    def __init__(
        self, handle: WorkerHandle, ticket: str, on_report: Callable[[WorkerReport], None]
    ) -> None:
        self.ticket, self.node = ticket, handle.node
        self.lost = asyncio.Event()
        self.report: WorkerReport | None = None
        self.has_left = self.is_stuck = False
        self._actor = handle.actor
        self._on_report = on_report
        self._quotas: dict[str, int] | None = None
        self._inherited: BoardsByShard = {}
        self._reported: BoardsByShard = {}
        self._reporting: asyncio.Task[None] | None = None
        self._leaving: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def board_ids(self) -> BoardsByShard:
        """The boards last known to be the worker's. Some may be checked, which does no harm."""
        sources = self._inherited, self._reported
        urls = self._inherited.keys() | self._reported.keys()
        return {url: list({each for held in sources for each in held.get(url, ())}) for url in urls}

    @property
    def quota(self) -> int:
        return sum((self._quotas or {}).values())

    def retune(self, config: WorkerConfig) -> None:
        self._spawn(self._result(self._actor.retune.remote(config), None))

    def set_quota(self, quotas: dict[str, int], inherited: BoardsByShard) -> None:
        if inherited or quotas != self._quotas:
            self._quotas, self._inherited = quotas, inherited or self._inherited
            self._actor.set_quota.remote(quotas, inherited)

    def poll_board_ids(self) -> None:
        """Keep `board_ids` up to date, for servers that have no tickets."""

        async def follow() -> None:
            while (board_ids := await self._result(self._actor.board_ids.remote())) is not None:
                self._reported = board_ids or self._reported
                await asyncio.sleep(BOARD_IDS_EVERY_S)

        self._spawn(follow())

    def ask_for_report(self, busy_shards: list[str]) -> "asyncio.Task[None]":
        """Request a report, unless the last request is still unanswered."""
        if self._leaving:
            return self._leaving
        if self._reporting is None or self._reporting.done():
            self._reporting = self._spawn(self._take_report(self._actor.report.remote(busy_shards)))
        return self._reporting

    def finish(self) -> "asyncio.Task[None]":
        return self._spawn(self._result(self._actor.finish.remote(), None))

    def cut_short(self) -> None:
        self._actor.cut_short.remote()

    def leave(self) -> "asyncio.Task[None]":
        async def leave() -> None:
            if self._reporting:
                await self._reporting
            await self._take_report(self._actor.leave.remote())
            self.has_left = not self.lost.is_set()

        self._leaving = self._leaving or self._spawn(leave())
        return self._leaving

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _take_report(self, call: Awaitable[WorkerReport]) -> None:
        if report := await self._result(call):
            self.report = report
            self._on_report(report)

    async def _result(self, call: Awaitable[T], within_s: float | None = STUCK_LIMIT_S) -> T | None:
        """Await a call, pinging meanwhile. A dead, silent or stuck worker is set `lost`."""
        answer, limit = asyncio.ensure_future(call), asyncio.timeout(within_s)
        try:
            async with limit:
                while True:
                    await asyncio.wait([answer], timeout=PING_AFTER_S)
                    if answer.done():
                        return answer.result()
                    async with asyncio.timeout(PING_TIMEOUT_S):
                        await self._actor.ping.remote()
        except (RayError, TimeoutError, ConnectionError):  # the last is a broken ray:// link
            self.is_stuck = limit.expired()
            self.lost.set()
            return None
        finally:
            answer.cancel()

    def _spawn(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
