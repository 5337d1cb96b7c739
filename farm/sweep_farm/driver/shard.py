"""One server as the driver sees it: its settings, and what it has counted."""

import asyncio
from asyncio import FIRST_COMPLETED
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from statistics import median
from time import monotonic
from uuid import UUID

from msgspec import Struct
from msgspec.json import Decoder

from sweep_core.http import HttpAccess
from sweep_core.messages import read_scored
from sweep_core.settings import shortened
from sweep_farm.client.pool import Pool
from sweep_farm.client.probe import ServerClient, ServerCounters, read_counters
from sweep_farm.worker.stats import Fault, PlayStats

POLLS_KEPT = 600
# A poll is due every second. A longer gap is the driver's own stall, and no server's silence.
LONGEST_POLL_GAP_S = 2
# The waits between copies of a late poll, so that one lost reply does not pass for an outage.
HEDGE_AFTER_S = (0.2, 0.2, 0.5, 2)


class _BoardList(Struct):
    ids: list[UUID]


class Shard(ServerClient):
    """One server. `score`, `checked` and `cpu_s` count from the first `poll`, across restarts.

    The cap in its `settings` leaves out the `reserved` slots, which are not the contest's.
    """

    def __init__(self, url: str, access: HttpAccess, ticket_group: str, reserved: int = 0) -> None:
        super().__init__(url, access)
        self.reserved = reserved
        self.score = self.cpu_s = self.queued_s = 0.0
        # What a restart changed, as `NAME from old to new`, until someone takes it.
        self.differences: list[str] = []
        self._ticket_group = ticket_group
        self.checked = self.restarts = self._revision = 0
        self.stats: ServerCounters | None = None
        # `stats` hold all that the server had scored by this moment.
        self.counted_since = self._seen_at = self._due_at = monotonic()
        self._polls_in_play_s: deque[float] = deque(maxlen=POLLS_KEPT)
        # A connection of its own, whose loss is the only sign that the original has restarted.
        self._poll_pool = Pool(url, 1, access)
        self._breaks_seen = 0
        self._poll_lock = asyncio.Lock()

    @property
    def silence_s(self) -> float:
        """The time since the server last answered, less the time that a poll usually takes."""
        return monotonic() - self._stall_s - self._seen_at - self.poll_wait_s

    @property
    def _stall_s(self) -> float:
        return max(monotonic() - max(self._due_at, self._seen_at) - LONGEST_POLL_GAP_S, 0)

    def note_poll_due(self) -> None:
        """Record that the driver is listening, even if its last poll is still unanswered."""
        self._seen_at += self._stall_s
        self._due_at = monotonic()

    @property
    def queueing_s(self) -> float:
        """How much longer a poll takes during play than it did before."""
        polls_s = self._polls_in_play_s
        return max(median(polls_s) - self.poll_wait_s, 0) if polls_s else 0

    async def read_settings(self) -> bool:
        if (is_read := await super().read_settings()) and self.reserved:
            cap = max(self.settings.max_boards - self.reserved, 1)
            self.settings = replace(self.settings, max_boards=cap)
        return is_read

    async def poll(self) -> None:
        """Bring the counts up to date, if the server answers."""
        async with self._poll_lock:
            asked_at, restarts = monotonic(), self.restarts
            if stats := await self._fetch_counters():
                self.counted_since, self._seen_at = asked_at, monotonic()
                if self.stats:
                    self._polls_in_play_s.append(self._seen_at - asked_at)
                else:
                    self.poll_wait_s = max(self.poll_wait_s, self._seen_at - asked_at)
                self._count(stats)
                if self.restarts > restarts and self.has_ops_api:
                    await self._note_differences()
                elif stats.revision != self._revision and await self.read_settings():
                    self._revision = stats.revision

    async def _fetch_counters(self) -> ServerCounters | None:
        """Ask, and again on other connections while no reply comes. The first to end counts."""
        path = f"/stats?ticket={self._ticket_group}" if self.has_ops_api else "/score"
        ask = partial(self.fetch, "GET", path, read_counters)
        asked = [asyncio.create_task(ask(self._poll_pool))]
        # The first poll measures the usual time, so it has no copies.
        waits_s = iter(HEDGE_AFTER_S if self.stats else ())
        try:
            while True:
                timeout = (wait_s := next(waits_s, None)) and self.poll_wait_s + wait_s
                done, _ = await asyncio.wait(asked, timeout=timeout, return_when=FIRST_COMPLETED)
                if done:
                    return done.pop().result()
                if not self._last_response.retry_after_s:
                    asked.append(asyncio.create_task(ask()))
        finally:
            for each in asked:
                each.cancel()

    async def _note_differences(self) -> None:
        before, self._revision = self.settings.variables(), -1
        await self.read_settings()
        self.differences += [
            f"{name} from {shortened(before[name]) or 'none'} to {shortened(value) or 'none'}"
            for name, value in self.settings.variables().items()
            if value != before[name]
        ]

    def _count(self, stats: ServerCounters) -> None:
        before = self.stats or stats
        if self._has_restarted(before, stats):
            self.restarts += 1
            before = ServerCounters(0)
        self.score += stats.score - before.score
        self.checked += stats.checked - before.checked
        self.cpu_s += stats.cpu_s - before.cpu_s
        self.queued_s += (stats.queued_s or 0) - (before.queued_s or 0)
        self.stats, self._breaks_seen = stats, self._poll_pool.breaks

    def _has_restarted(self, before: ServerCounters, now: ServerCounters) -> bool:
        if self.has_ops_api:
            return now.instance != before.instance
        began_again_from_zero = abs(now.score) < abs(now.score - before.score) <= abs(before.score)
        return began_again_from_zero and self._poll_pool.breaks > self._breaks_seen

    async def boards_under(self, ticket: str) -> list[str]:
        listing = await self.fetch("GET", f"/boards?ticket={ticket}", Decoder(_BoardList).decode)
        return [str(each) for each in listing.ids] if listing else []

    async def check_in(self, board_ids: Iterable[str], stats: PlayStats) -> None:
        """Check boards that no worker holds. Those already checked are refused, at no cost."""

        async def check(board_id: str) -> None:
            if scored := await self.fetch("POST", f"/check?board_id={board_id}", read_scored):
                stats.boards += 1
                stats.faults[Fault.BOARDS_RECLAIMED] += 1
                if self.has_ops_api and scored.board:
                    stats.points += scored.board.points
                    stats.perfect_boards += scored.board.perfect

        await asyncio.gather(*map(check, board_ids))

    def close(self) -> None:
        super().close()
        self._poll_pool.close()
