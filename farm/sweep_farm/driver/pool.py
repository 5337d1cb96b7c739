"""The worker actors. They outlast a contest, so that a sweep pays for their start once."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

import ray

from sweep_farm.worker.actor import Worker

# Ray itself takes half a minute to give up on a node that has gone quiet.
PING_AFTER_S = 2
PING_TIMEOUT_S = 7

T = TypeVar("T")

# A whole CPU each, which is the demand that an autoscaler sees. No restarts by Ray: they would
# hide a death, and with it the boards that need checking in.
_RemoteWorker = ray.remote(  # type: ignore[call-overload]
    num_cpus=1, scheduling_strategy="SPREAD", concurrency_groups={"ping": 1}
)(Worker)


class WorkerHandle:
    def __init__(self) -> None:
        self.actor: Any = _RemoteWorker.remote()

    async def await_call(self, call: Awaitable[T], within_s: float | None) -> T:
        """Await a call to the actor, and ping it meanwhile.

        Raises `RayError` if the worker died, and `TimeoutError` if it is silent or stuck.
        """
        answer = asyncio.ensure_future(call)
        try:
            async with asyncio.timeout(within_s):
                while True:
                    await asyncio.wait([answer], timeout=PING_AFTER_S)
                    if answer.done():
                        return answer.result()
                    async with asyncio.timeout(PING_TIMEOUT_S):
                        await self.actor.ping.options(concurrency_group="ping").remote()
        finally:
            answer.cancel()


class WorkerPool:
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
