"""All the shards of one contest, from first contact to the last count."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Coroutine, Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from time import monotonic
from typing import Any

from sweep_core.errors import InputError, UnreachableError
from sweep_core.http import OPEN_ACCESS, HttpAccess
from sweep_core.settings import Change, Settings
from sweep_core.shards import join_shards
from sweep_core.stats.requests import RequestStats
from sweep_core.wire import Endpoint
from sweep_farm.client.probe import CONTACT_TIMEOUT_S, changes_since
from sweep_farm.driver.estimator import SettingsEstimator
from sweep_farm.driver.quotas import share_quotas
from sweep_farm.driver.shard import Shard
from sweep_farm.driver.state import RunConfig, ShardCount
from sweep_farm.policy import FAILING_LIMIT_S, REQUESTS_A_CELL, longest_wait_s
from sweep_farm.worker.context import BoardsByShard, ShardConfig
from sweep_farm.worker.stats import PlayStats

# A killed worker's last requests may still be on their way.
SECOND_SEARCH_AFTER_S = 1
LAST_COUNT_AWAITED_S = 5

# The share of a lost worker's last requests that are waited for, where a latency has a long tail.
SHARE_AWAITED = 0.999
MOST_CONNECTIONS_AHEAD = 2000

_CLOSING = (Endpoint.BOARD, Endpoint.HIT, Endpoint.CHECK)


class Servers:
    """A contest's shards.

    `unplayed` boards were dealt to estimate settings. `reclaimed` counts those checked in here.
    Every ticket of the contest begins with `ticket_group`. It leaves `reserved` slots a shard.
    """

    def __init__(
        self, urls: Sequence[str], access: HttpAccess = OPEN_ACCESS, reserved: int = 0
    ) -> None:
        self.ticket_group = secrets.token_hex(8)
        self.shards = [Shard(url, access, self.ticket_group, reserved) for url in urls]
        self.estimators: dict[Shard, SettingsEstimator] = {}
        self.unplayed: BoardsByShard = {}
        self.reclaimed = PlayStats()
        self.notes: list[str] = []
        self._polls: dict[Shard, asyncio.Task[Any]] = {}
        self._reclaims: list[asyncio.Task[Any]] = []
        self._last_count_at = 0.0

    @property
    def cap(self) -> int:
        return sum(shard.settings.max_boards for shard in self.shards)

    @property
    def settings(self) -> Settings:
        return replace(join_shards([shard.settings for shard in self.shards]), schedule=())

    @property
    def all_silent_for_s(self) -> float:
        return min(shard.silence_s for shard in self.shards)

    @property
    def any_silent_for_s(self) -> float:
        return max(shard.silence_s for shard in self.shards)

    async def contact(self) -> None:
        """Identify every server, and refuse two URLs that lead to the same one."""
        await _all(shard.identify() for shard in self.shards)
        await self.take_baseline()
        by_instance: dict[str, Shard] = {}
        for shard in self.shards:
            instance = (shard.stats and shard.stats.instance) or shard.url
            if (twin := by_instance.setdefault(instance, shard)) is not shard:
                raise InputError(f"{twin.url} and {shard.url} are the same server")

    async def estimate_settings(self, boards: int | None) -> None:
        """Measure the settings of the servers that report none, and compare the shards."""
        self.estimators = {
            shard: SettingsEstimator(shard) for shard in self.shards if not shard.has_ops_api
        }
        self.unplayed.update({shard.url: each.boards for shard, each in self.estimators.items()})
        await _all(each.measure(boards) for each in self.estimators.values())
        for one, other in combinations(self.estimators.values(), 2):  # these report no instance
            if await other.has_board(one.boards[0]):
                raise InputError(f"{one.shard.url} and {other.shard.url} are the same server")
        first = self.shards[0]
        for shard in self.shards:
            if shard.settings.shape != first.settings.shape:
                shapes = f"{first.settings.shape} and {shard.settings.shape}"
                raise InputError(f"{first.url} and {shard.url} deal different boards: {shapes}")
        if len({str(each.settings.latency) for each in self.shards if each.has_ops_api}) > 1:
            self.notes.append("The shards' latencies differ; the settings shown are the first's.")
        if boards is None and not all(each.found_cap for each in self.estimators.values()):
            self.notes.append(f"No cap was met at {self.cap} boards; --boards asks for more.")
        if boards and boards > self.cap:
            self.notes.append(f"The cap allowed {self.cap} of the {boards} boards asked for.")

    def changes_since(self, start: float) -> list[Change]:
        return changes_since([shard.changes for shard in self.shards], start)

    def will_change_errors(self, within_s: float) -> bool:
        """Whether a shard's schedule is about to change its injected errors, or just has."""
        return any(
            -FAILING_LIMIT_S
            < shard.schedule_began_at + change.time_s + change.over_s - monotonic()
            < within_s
            for shard in self.shards
            for change in shard.settings.schedule
            if any(name.startswith("ERRORS__") for name in change.variables)
        )

    def refine(self, played: RequestStats) -> None:
        for estimator in self.estimators.values():
            estimator.refine(played)

    def shard_configs(self, boards: int, config: RunConfig) -> list[ShardConfig]:
        """What workers need of each shard. Its connections are divided among those who use it."""
        caps = {shard.url: shard.settings.max_boards for shard in self.shards}
        sharers = Counter(
            url for each in share_quotas(boards, caps, config.workers) for url in each
        )
        in_flight = REQUESTS_A_CELL * boards * self.settings.shape.cells / len(self.shards)
        least_wait_s = config.policy.timeout_s or 0
        ahead = int(min(in_flight, MOST_CONNECTIONS_AHEAD))
        return [
            ShardConfig(
                shard.url,
                replace(shard.settings, schedule=()),
                shard.has_ops_api,
                {each: max(self._longest_wait_s(shard, each), least_wait_s) for each in Endpoint},
                (config.connections or shard.connections) // (sharers[shard.url] or 1),
                paced=config.boards is None,
                access=config.access,
                connections_ahead=ahead // (sharers[shard.url] or 1),
                timeouts_s=config.policy.timeouts_s(has_tickets=shard.has_ops_api),
                hedges_s=config.policy.hedges_s(shard.settings),
            )
            for shard in self.shards
        ]

    def _longest_wait_s(self, shard: Shard, endpoint: Endpoint) -> float:
        if estimator := self.estimators.get(shard):
            return estimator.longest_wait_s(endpoint)
        return max(longest_wait_s(each, endpoint) for each in (shard.settings, *shard.recent))

    async def take_baseline(self) -> None:
        """Read every server's counters, and count from there."""
        for shard in self.shards:
            shard.stats = None
        await self.poll(CONTACT_TIMEOUT_S)
        if silent := [shard.url for shard in self.shards if not shard.stats]:
            raise UnreachableError(f"{silent[0]} does not report its score")

    async def poll(self, within_s: float) -> None:
        for shard in self.shards:
            shard.note_poll_due()
            if shard not in self._polls or self._polls[shard].done():
                self._polls[shard] = asyncio.create_task(shard.poll())
        await asyncio.wait(self._polls.values(), timeout=within_s)

    def counts(self) -> list[ShardCount]:
        return [
            ShardCount(
                shard.url,
                shard.has_ops_api,
                shard.score,
                shard.checked,
                shard.stats.outstanding if shard.stats else None,
                shard.cpu_s,
                shard.queued_s,
                shard.restarts,
                is_current=shard.counted_since >= self._last_count_at,
            )
            for shard in self.shards
        ]

    def reclaim(self, ticket: str, board_ids: BoardsByShard) -> None:
        """Check in a lost worker's boards, so that their slots come free."""

        async def reclaim_at(shard: Shard) -> None:
            await shard.check_in(board_ids.get(shard.url, ()), self.reclaimed)
            if shard.has_ops_api and ticket:
                await shard.check_in(await shard.boards_under(ticket), self.reclaimed)
                # A board is listed only once its deal is due.
                deal_s = shard.settings.latency[Endpoint.BOARD].quantile(SHARE_AWAITED)
                await asyncio.sleep(SECOND_SEARCH_AFTER_S + deal_s)
                await shard.check_in(await shard.boards_under(ticket), self.reclaimed)

        self._reclaims += [asyncio.create_task(reclaim_at(shard)) for shard in self.shards]

    def unreported(self, reported: PlayStats) -> PlayStats | None:
        """What the servers scored under our tickets beyond `reported`; None if they cannot say."""
        totals = [each.stats and each.stats.ticket for each in self.shards]
        known = [each for each in totals if each]
        if len(known) < len(totals) or any(c.restarts or not c.is_current for c in self.counts()):
            return None
        return PlayStats(
            points=sum(each.score for each in known) - reported.points,
            boards=sum(each.checked for each in known) - reported.boards,
            perfect_boards=sum(each.perfect for each in known) - reported.perfect_boards,
        )

    async def finish(self, *, may_be_scoring: bool = False) -> None:
        """Leave no board open where that can be helped, and take the last count.

        With `may_be_scoring`, a check that nobody awaits may still be serving its wait.
        """
        if self.unplayed:
            self.reclaim("", self.unplayed)
        waits_s = sum(self.settings.latency[each].quantile(SHARE_AWAITED) for each in _CLOSING)
        if self._reclaims:
            await asyncio.wait(self._reclaims, timeout=LAST_COUNT_AWAITED_S + 2 * waits_s)
        if may_be_scoring:
            await asyncio.sleep(waits_s)
        self._last_count_at = monotonic()
        polls = [asyncio.create_task(shard.poll()) for shard in self.shards if shard.stats]
        if polls:
            # A slow poll may still be under way, and ours comes after it.
            slowest_s = max(shard.poll_wait_s for shard in self.shards)
            is_gone = self.all_silent_for_s > LAST_COUNT_AWAITED_S
            within_s = 0.5 if is_gone else LAST_COUNT_AWAITED_S + 2 * slowest_s
            await asyncio.wait(polls, timeout=within_s)
        for poll in polls:
            poll.cancel()

    def close(self) -> None:
        for task in (*self._polls.values(), *self._reclaims):
            task.cancel()
        for shard in self.shards:
            shard.close()


async def _all(work: Iterable[Coroutine[Any, Any, object]]) -> None:
    """Run all to their end, so that no dealt board is missed; then raise the first error."""
    for result in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
