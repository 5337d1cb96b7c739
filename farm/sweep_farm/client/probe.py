"""Finds out what is at a URL: our server, the original contest's, or neither."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from http.client import responses
from itertools import accumulate
from time import monotonic
from typing import TypeVar

from msgspec import Struct, structs
from msgspec.json import Decoder

from sweep_core.errors import InputError, UnreachableError
from sweep_core.http import OPEN_ACCESS, HttpAccess
from sweep_core.messages import Garbled, Requests, read_scored
from sweep_core.settings import Change, Settings, from_texts
from sweep_core.shards import join_shards, join_variables
from sweep_core.wire import Endpoint
from sweep_farm.client.connection import LOST, is_transient
from sweep_farm.client.pool import Pool, Response
from sweep_farm.policy import backoff_s, longest_wait_s

ATTEMPTS = 6
CONTACT_TIMEOUT_S = 15
# The original may run under the usual limit of 1,024 open files, and cannot say.
DEFAULT_CONNECTIONS = 1000
# Fewer than the ports that one machine has for reaching one address.
MOST_CONNECTIONS = 24_000
SHARDS_APART_S = 1
# Longer than any client takes between two readings of the settings.
RECENT_S = 10

T = TypeVar("T")


@dataclass(frozen=True)
class ServerInfo:
    """What a server reports of itself, if anything.

    Attributes:
        instance: Changes when it restarts.
        changes: Those that its settings have had, timed by our `time.monotonic`.
        opening: What was changed before its first game request, which `changes` leaves out.
        recent: The settings after each of its latest steps, which may have been undone since.
    """

    url: str
    settings: Settings | None
    instance: str | None
    cpu_s: float | None
    queued_s: float | None = None
    changes: tuple[Change, ...] = ()
    opening: dict[str, str] = field(default_factory=dict)
    recent: tuple[Settings, ...] = ()


class _SettingsReply(Struct):
    variables: dict[str, str]
    max_connections: int
    clock_s: float | None = None
    changes: tuple[Change, ...] = ()
    schedule: tuple[Change, ...] = ()


class TicketTotals(Struct):
    """What a server has scored on the boards dealt under one group of tickets."""

    score: float
    checked: int
    perfect: int


class ServerCounters(Struct):
    """The reply to `/stats`, or to `/score`, which has only the first field."""

    score: float
    instance: str = ""
    checked: int = 0
    outstanding: int | None = None
    cpu_s: float = 0
    queued_s: float | None = None
    ticket: TicketTotals | None = None
    revision: int = 0


read_counters = Decoder(ServerCounters).decode


class ServerClient:
    """Makes the requests to one server that are not play, and retries those that fail."""

    def __init__(self, url: str, access: HttpAccess = OPEN_ACCESS) -> None:
        self.url = url
        self.settings = Settings()
        self.changes: tuple[Change, ...] = ()  # as in `ServerInfo`
        self.opening: dict[str, str] = {}
        self._recent: tuple[Settings, ...] = ()
        self.schedule_began_at = 0.0
        self.has_ops_api = False
        self.connections = DEFAULT_CONNECTIONS
        self.requests = Requests(url, access)
        self.pool = Pool(url, 256, access)
        # The longest that reading the counters took before play.
        self.poll_wait_s = 0.0
        self._last_response = Response(LOST, b"", 0)

    async def identify(self) -> ServerCounters | None:
        """Read the server's settings and return its counters, as far as it reports them."""
        await self.pool.reach()
        try:
            async with asyncio.timeout(CONTACT_TIMEOUT_S):
                # A failure must not pass for the original server, which has no such page.
                if not await self.read_settings() and self._is_failing:
                    raise self._not_reached()
                if self.has_ops_api and (stats := await self.fetch("GET", "/stats", read_counters)):
                    return stats
                # A proxy may answer for a server that is gone, so any reply is not enough.
                if await self.fetch("GET", "/score", read_scored):
                    return None
        except TimeoutError:
            if self._is_failing and self._last_response.status != LOST:
                raise self._not_reached() from None
            raise UnreachableError(f"{self.url} takes connections but does not answer") from None
        raise self._not_reached()

    @property
    def recent(self) -> tuple[Settings, ...]:
        """As in `ServerInfo`. Requests in flight may have drawn their waits from any of them."""
        is_fresh = self._recent and monotonic() - self.changes[-1].time_s < RECENT_S
        return self._recent if is_fresh else ()

    @property
    def _is_failing(self) -> bool:
        status = self._last_response.status
        return status != HTTPStatus.OK and is_transient(status)

    def _not_reached(self) -> UnreachableError:
        status, *_, location = self._last_response
        if status in (HTTPStatus.OK, HTTPStatus.NOT_FOUND):
            return UnreachableError(f"{self.url} is not a contest server: it has no /score")
        if status == LOST:
            return UnreachableError(f"{self.url} takes connections but gives no HTTP reply")
        answer = f"{self.url} answered {status} {responses.get(status, '')}".rstrip()
        if location:
            answer += f", to {location[:200].decode('latin-1')!a}; give --server that address"
        elif status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            answer += "; give its credentials with --header"
        return UnreachableError(answer)

    async def read_settings(self) -> bool:
        """Read the server's settings anew; False if it reports none."""
        if reply := await self.fetch("GET", "/settings", Decoder(_SettingsReply).decode):
            with suppress(InputError):
                self.settings = replace(from_texts(reply.variables), schedule=reply.schedule)
                self.has_ops_api = True
                self.schedule_began_at = began_at = monotonic() - (reply.clock_s or 0)
                early = [each for each in reply.changes if not (each.time_s or each.over_s)]
                self.opening = {n: value for each in early for n, value in each.variables.items()}
                self.changes = tuple(
                    structs.replace(each, time_s=began_at + each.time_s)
                    for each in reply.changes
                    if each.time_s or each.over_s
                )
                since = monotonic() - RECENT_S
                steps = (c.variables for c in self.changes if c.time_s > since and not c.over_s)
                now = replace(self.settings, schedule=())
                self._recent = tuple(accumulate(steps, Settings.changed, initial=now))[1:]
                self.connections = min(reply.max_connections * 4 // 5, MOST_CONNECTIONS)
                return True
        return False

    async def fetch(
        self, method: str, target: str, read: Callable[[bytes], T], pool: Pool | None = None
    ) -> T | None:
        """The reply as `read` parses it, or None if the request is refused or keeps failing."""
        request = self.requests.bare(method, target)
        is_a_check = target.startswith(Endpoint.CHECK.path)  # the others get no injected wait
        injected_s = longest_wait_s(self.settings, Endpoint.CHECK) if is_a_check else 0
        longest_s = max(self.poll_wait_s, injected_s)
        for failures in range(ATTEMPTS):
            self._last_response = response = await (pool or self.pool).request(request, longest_s)
            if response.status == HTTPStatus.OK:
                with suppress(Garbled):
                    return read(response.body)
            if not is_transient(response.status) or failures + 1 == ATTEMPTS:
                break
            await asyncio.sleep(response.retry_after_s + backoff_s(failures))
        return None

    def close(self) -> None:
        self.pool.close()


async def probe_server(url: str, access: HttpAccess = OPEN_ACCESS) -> ServerInfo:
    """Ask a server about itself. Raises `UnreachableError` if no contest server answers."""
    with closing(ServerClient(url, access)) as server:
        stats = await server.identify()
    settings = server.settings if server.has_ops_api else None
    if stats is None:
        return ServerInfo(url, settings, None, None)
    history = server.changes, server.opening, server.recent
    return ServerInfo(url, settings, stats.instance, stats.cpu_s, stats.queued_s, *history)


def changes_since(logs: Sequence[Sequence[Change]], start: float) -> list[Change]:
    """The shards' changes as one list, timed from `start`. A ramp under way then begins at 0."""
    groups: list[list[Change]] = []
    for log in logs:
        unmatched = list(groups)
        for change in (each for each in log if each.time_s + each.over_s >= start):
            if group := next((each for each in unmatched if _are_one(each[0], change)), None):
                unmatched.remove(group)
                group.append(change)
            else:
                groups.append([change])
    changes = []
    for group in sorted(groups, key=lambda each: each[0].time_s):
        first, variables = group[0], join_variables([each.variables for each in group])
        time_s, over_s = first.time_s - start, first.over_s + min(first.time_s - start, 0)
        changes.append(Change(round(max(time_s, 0), 2), variables, round(over_s, 2), first.label))
    return changes


def _are_one(change: Change, other: Change) -> bool:
    """Whether two shards made the same change. Each counts time from its own first request."""
    is_alike = (change.label, change.variables.keys()) == (other.label, other.variables.keys())
    return is_alike and abs(change.time_s - other.time_s) < SHARDS_APART_S


def combined_settings(servers: Sequence[ServerInfo]) -> Settings:
    """The servers' settings as one. Defaults stand in for unreported ones."""
    return join_shards([server.settings or Settings() for server in servers])
