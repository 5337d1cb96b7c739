"""The workers in one contest: each is briefed as it arrives, and replaced if it is lost."""

import asyncio
import secrets
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

from ray.exceptions import RayError, RayTaskError

from sweep_core.errors import SweepfarmError
from sweep_farm.client.backoff import backoff_s
from sweep_farm.driver.pool import WorkerHandle, WorkerPool
from sweep_farm.driver.session import WorkerSession
from sweep_farm.driver.sharing import Holdings, share_boards, share_seats
from sweep_farm.worker.actor import WorkerConfig, WorkerReport
from sweep_farm.worker.stats import Fault, PlayStats

FALSE_STARTS = 3
LAST_REPORTS_AWAITED_S = 5


class Supervisor:
    """A contest has a fixed number of places, and a task for each that keeps a worker in it.

    A worker has `arrived` once Ray has placed it, and has one of the `posts` once it is briefed.
    `on_loss` is given the ticket and the holdings of one whose boards need checking in.
    """

    def __init__(self, crew: WorkerPool, on_loss: Callable[[str, Holdings], None]) -> None:
        self.arrived: set[WorkerHandle] = set()
        self.posts: list[WorkerSession] = []
        self.news = PlayStats()
        self.cpu_s_by_place = [0.0] * len(crew.members)
        self.failure: SweepfarmError | None = None
        self._crew = crew
        self._on_loss = on_loss
        self._is_briefed = asyncio.Event()
        self._inheritance: Holdings = {}
        self._is_playing = self._is_ending = False
        self._keepers = [
            asyncio.create_task(self._keep_filled(*each)) for each in enumerate(crew.members)
        ]

    def brief(self, briefing: WorkerConfig) -> None:
        """Before play, and again whenever more is known."""
        self._briefing = briefing
        self._is_briefed.set()
        for post in self.posts:
            post.retune(briefing)
        self._share_seats()

    def start(self, inheritance: Holdings) -> None:
        """Boards that the workers take over are removed from `inheritance`."""
        self._inheritance, self._is_playing = inheritance, True
        self._share_seats()

    async def collect(self, within_s: float) -> None:
        """Ask for reports; one that comes later is counted then."""
        await _wait([post.ask_for_report() for post in self.posts], within_s)

    def finish(self) -> "asyncio.Future[Any]":
        """Deal no more; the future is done when every open board is checked or its worker lost."""
        self._is_ending = True
        return asyncio.gather(*(post.finish() for post in self.posts), return_exceptions=True)

    def hurry(self) -> None:
        for post in self.posts:
            post.hurry()

    async def disband(self) -> None:
        """Take the last reports. Whoever gives none, or still holds boards, is let go."""
        self._is_ending = True
        await _wait([post.leave() for post in self.posts], LAST_REPORTS_AWAITED_S)
        for keeper in self._keepers:
            keeper.cancel()
        await _wait(self._keepers)

    async def _keep_filled(self, place: int, member: WorkerHandle) -> None:
        for losses in count(1):
            try:
                await self._employ(place, member)
            except RayError as error:
                is_hopeless = isinstance(error, RayTaskError) or losses >= FALSE_STARTS
                if is_hopeless and not self._is_playing:
                    self.failure = _as_one_line(error)
            self._crew.dismiss(member)
            if self._is_ending or self.failure:
                return
            await asyncio.sleep(backoff_s(losses - 1))
            member = self._crew.hire()

    async def _employ(self, place: int, member: WorkerHandle) -> None:
        """Until the worker is lost or, by cancellation, the contest ends."""
        await member.actor.arrive.remote()
        self.arrived.add(member)
        post = WorkerSession(member, secrets.token_hex(12), partial(self._count, place))
        try:
            await self._is_briefed.wait()
            given = self._briefing
            await member.actor.join.remote(given, post.ticket, is_late=self._is_playing)
            if given is not self._briefing:
                post.retune(self._briefing)
            if not all(shard.extended for shard in given.shards):
                post.follow_holdings()
            self.posts.append(post)
            self._share_seats()
            await post.lost.wait()
        finally:
            self._release(member, post)

    def _release(self, member: WorkerHandle, post: WorkerSession) -> None:
        """Only a worker that left with empty hands stays in the crew, for the next contest."""
        post.close()
        self.arrived.discard(member)
        if post.has_left and post.report and not post.report.seats_taken:
            return
        self._crew.dismiss(member)
        if post in self.posts:
            self.posts.remove(post)
            self.news.faults[Fault.WORKERS_LOST] += not post.has_left
            self._on_loss(post.ticket, post.holdings)
            self._share_seats()

    def _count(self, place: int, report: WorkerReport) -> None:
        self.news.add(report.tally)
        self.cpu_s_by_place[place] += report.cpu_s

    def _share_seats(self) -> None:
        if not (self._is_playing and self.posts) or self._is_ending:
            return
        caps = {shard.url: shard.settings.max_boards for shard in self._briefing.shards}
        shares = share_seats(self._briefing.boards, caps, len(self.posts))
        inherited = share_boards(self._inheritance, shares)
        self._inheritance.clear()
        for post, seats, boards in zip(self.posts, shares, inherited, strict=True):
            post.sit(seats, boards)


async def _wait(tasks: "list[asyncio.Task[None]]", within_s: float | None = None) -> None:
    if tasks:
        await asyncio.wait(tasks, timeout=within_s)


def _as_one_line(error: RayError) -> SweepfarmError:
    if isinstance(error, RayTaskError) and isinstance(error.cause, SweepfarmError):
        return type(error.cause)(f"on a worker: {error.cause}")
    return SweepfarmError(f"a worker could not start: {str(error).strip().splitlines()[-1]}")
