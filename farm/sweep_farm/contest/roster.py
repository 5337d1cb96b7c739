"""The workers in one contest: each is briefed as it arrives, and replaced if it is lost."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from ray.exceptions import RayError, RayTaskError

from sweep_core.errors import SweepfarmError
from sweep_farm.client.backoff import backoff_s
from sweep_farm.contest.crew import Crew, Member
from sweep_farm.contest.sharing import share_seats
from sweep_farm.contest.tally import Fault, Tally
from sweep_farm.contest.venue import ShardBrief
from sweep_farm.contest.worker import Holdings, Report
from sweep_farm.strategies import Pick

# For a worker that is alive but never gets round to answering, as under an endless strategy.
STUCK_LIMIT_S = 60
HOLDINGS_EVERY_S = 0.05
FALSE_STARTS = 3


@dataclass(frozen=True)
class Briefing:
    pick: Pick
    shards: Sequence[ShardBrief]
    boards: int


@dataclass
class Post:
    """A worker in play. `lost` is set when it dies or falls silent."""

    lost: asyncio.Event = field(default_factory=asyncio.Event)
    seats: dict[str, int] | None = None
    report: Report | None = None
    reporting: asyncio.Task[None] | None = None


class Roster:
    def __init__(self, crew: Crew, on_loss: Callable[[Member], None]) -> None:
        self.posts: dict[Member, Post] = {}
        self.arrived: set[Member] = set()
        self.news = Tally()
        self.cpu_s_by_place = [0.0] * len(crew.members)
        self.failure: SweepfarmError | None = None
        self._crew = crew
        self._on_loss = on_loss
        self._places: dict[Member, int] = {}
        self._briefing: Briefing | None = None
        self._is_briefed = asyncio.Event()
        self._inheritance: Holdings = {}
        self._is_playing = self._is_ending = False
        self._tasks: set[asyncio.Task[Any]] = set()
        for place, member in enumerate(crew.members):
            self._spawn(self._keep_filled(place, member))

    def brief(self, briefing: Briefing) -> None:
        self._briefing = briefing
        self._is_briefed.set()
        for member in self.posts:
            call = member.actor.brief.remote(briefing.pick, briefing.shards, member.ticket)
            self._spawn(self._hear(member, call, None))
        self._share_seats()

    def start(self, inheritance: Holdings) -> None:
        """Boards that the workers take over are removed from `inheritance`."""
        self._inheritance, self._is_playing = inheritance, True
        self._share_seats()

    def finish(self) -> "asyncio.Future[Any]":
        """Deal no more; the future is done when every open board is checked or its worker lost."""
        self._is_ending = True
        return asyncio.gather(*(self._spawn(self._finish(*each)) for each in self.posts.items()))

    def hurry(self) -> None:
        for member in self.posts:
            member.actor.hurry.remote()

    async def collect(self, within_s: float) -> None:
        """Ask for reports; one that comes later is counted then."""
        for member, post in self.posts.items():
            if post.reporting is None or post.reporting.done():
                post.reporting = self._spawn(self._take_report(member, member.actor.report))
        await _settled((post.reporting for post in self.posts.values()), within_s)

    async def disband(self) -> None:
        """Take the last reports. Whoever still holds boards is treated as lost."""
        self._is_ending = True
        await _settled(post.reporting for post in self.posts.values())
        await _settled([self._spawn(self._take_report(m, m.actor.leave)) for m in self.posts])
        for task in self._tasks:
            task.cancel()
        await _settled(self._tasks)

    async def _keep_filled(self, place: int, member: Member) -> None:
        for losses in count():
            self._places[member] = place
            try:
                await self._employ(member)
            except RayError as error:
                is_hopeless = isinstance(error, RayTaskError) or losses + 1 >= FALSE_STARTS
                if is_hopeless and not self._is_playing:
                    self.failure = _as_one_line(error)
            except asyncio.CancelledError:
                if not self._is_fit_for_another_contest(member):
                    self._let_go(member)
                raise
            self.news.faults[Fault.WORKERS_LOST] += member in self.posts
            self._let_go(member)
            self._share_seats()
            if self._is_ending or self.failure:
                return
            await asyncio.sleep(backoff_s(losses))
            member = self._crew.hire()

    async def _employ(self, member: Member) -> None:
        """Returns when the worker is lost."""
        member.ticket, member.holdings = secrets.token_hex(12), {}
        await member.actor.arrive.remote()
        self.arrived.add(member)
        await self._is_briefed.wait()
        given = None
        while given is not (briefing := self._briefing) and briefing:
            await member.actor.brief.remote(briefing.pick, briefing.shards, member.ticket)
            given = briefing
        post = self.posts[member] = Post()
        self._share_seats()
        if given and not all(shard.extended for shard in given.shards):
            self._spawn(self._follow_holdings(member))
        await post.lost.wait()

    def _is_fit_for_another_contest(self, member: Member) -> bool:
        if not (post := self.posts.get(member)):
            return member not in self.arrived
        return bool(post.report and not post.report.seats_taken and not post.lost.is_set())

    def _let_go(self, member: Member) -> None:
        self._crew.dismiss(member)
        self.arrived.discard(member)
        if post := self.posts.pop(member, None):
            post.lost.set()
            self._on_loss(member)

    def _share_seats(self) -> None:
        if not (self._briefing and self.posts and self._is_playing) or self._is_ending:
            return
        caps = {shard.url: shard.settings.max_boards for shard in self._briefing.shards}
        shares = share_seats(self._briefing.boards, caps, len(self.posts))
        heirs = self._bequeath(shares)
        for (member, post), seats, boards in zip(self.posts.items(), shares, heirs, strict=True):
            if seats != post.seats:
                post.seats, member.holdings = seats, boards or member.holdings
                member.actor.sit.remote(seats, boards)

    def _bequeath(self, shares: list[dict[str, int]]) -> list[Holdings]:
        heirs: list[Holdings] = [{} for _ in shares]
        while self._inheritance:
            url, boards = self._inheritance.popitem()
            seated = [n for n, seats in enumerate(shares) for _ in range(seats.get(url, 0))] or [0]
            for nth, board in enumerate(boards):
                heirs[seated[nth % len(seated)]].setdefault(url, []).append(board)
        return heirs

    async def _follow_holdings(self, member: Member) -> None:
        while member in self.posts:
            await asyncio.sleep(HOLDINGS_EVERY_S)
            if holdings := await self._hear(member, member.actor.holdings.remote()):
                member.holdings = holdings

    async def _finish(self, member: Member, post: Post) -> None:
        finishing = self._spawn(self._hear(member, member.actor.finish.remote(), None))
        await asyncio.wait(
            [finishing, self._spawn(post.lost.wait())], return_when="FIRST_COMPLETED"
        )

    async def _take_report(self, member: Member, method: Any) -> None:
        report: Report | None = await self._hear(member, method.remote())
        if report:
            self.news.add(report.tally)
            self.cpu_s_by_place[self._places[member]] += report.cpu_s
            if post := self.posts.get(member):
                post.report = report

    async def _hear(
        self, member: Member, call: Awaitable[Any], within_s: float | None = STUCK_LIMIT_S
    ) -> Any:
        """The call's result; or None, and the worker is lost."""
        with suppress(RayError, TimeoutError):
            return await member.hear(call, within_s)
        if post := self.posts.get(member):
            post.lost.set()
        return None

    def _spawn(self, work: Any) -> "asyncio.Task[Any]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


async def _settled(
    tasks: Iterable["asyncio.Task[Any] | None"], within_s: float | None = None
) -> None:
    if waiting := [task for task in tasks if task]:
        await asyncio.wait(waiting, timeout=within_s)


def _as_one_line(error: RayError) -> SweepfarmError:
    if isinstance(error, RayTaskError) and isinstance(error.cause, SweepfarmError):
        return type(error.cause)(f"on a worker: {error.cause}")
    return SweepfarmError(f"a worker could not start: {str(error).strip().splitlines()[-1]}")
