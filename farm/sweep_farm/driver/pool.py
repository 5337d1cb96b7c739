"""The worker actors. They outlast a contest, so that a sweep pays for their start once."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

import ray

from sweep_farm.worker.actor import Worker

# Ray itself takes half a minute to give up on a node that has gone quiet.
PULSE_AFTER_S = 2
PULSE_AWAITED_S = 7

T = TypeVar("T")

# A whole CPU each, which is the demand that an autoscaler sees. No restarts by Ray: they would
# hide a death, and with it the boards that need checking in.
_RemoteWorker = ray.remote(  # type: ignore[call-overload]
    num_cpus=1, scheduling_strategy="SPREAD", concurrency_groups={"pulse": 1}
)(Worker)


class WorkerHandle:
    def __init__(self) -> None:
        self.actor: Any = _RemoteWorker.remote()

    async def hear(self, call: Awaitable[T], within_s: float | None) -> T:
        """Raises `RayError` if the worker died, and `TimeoutError` if it is silent or stuck."""
        answer = asyncio.ensure_future(call)
        try:
            async with asyncio.timeout(within_s):
                while True:
                    await asyncio.wait([answer], timeout=PULSE_AFTER_S)
                    if answer.done():
                        return answer.result()
                    async with asyncio.timeout(PULSE_AWAITED_S):
                        await self.actor.pulse.options(concurrency_group="pulse").remote()
        finally:
            answer.cancel()


class WorkerPool:
    def __init__(self) -> None:
        self.members: list[WorkerHandle] = []

    def resize(self, workers: int) -> None:
        """Returns at once; Ray places new workers as CPUs come free."""
        for surplus in self.members[workers:]:
            self.dismiss(surplus)
        while len(self.members) < workers:
            self.hire()

    def hire(self) -> WorkerHandle:
        self.members.append(WorkerHandle())
        return self.members[-1]

    def dismiss(self, member: WorkerHandle) -> None:
        if member in self.members:
            self.members.remove(member)
            ray.kill(member.actor)
