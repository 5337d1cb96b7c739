"""Follows the servers' logs of their changes of settings while a load test runs."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Event, Thread
from time import monotonic
from typing import Self

from msgspec import structs

from sweep_core.errors import UnreachableError
from sweep_core.settings import Change, Settings
from sweep_farm.client.probe import ServerInfo, changes_since

# Well within the seconds that `PhaseRecorder` keeps apart.
READ_EVERY_S = 5


class ChangeWatcher:
    """Reads the logs in a thread during its block, so that a silent server holds nothing up."""

    def __init__(self, servers: Sequence[ServerInfo], probe: Callable[[str], ServerInfo]) -> None:
        self._first, self._probe = servers, probe
        self._logs = {each.url: each.changes for each in servers}
        self._latest = {each.url: each for each in servers}
        self._began_at, self._is_over = monotonic(), False
        self._is_wanted, self._is_read = Event(), Event()

    def __enter__(self) -> Self:
        Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over = True
        self._is_wanted.set()

    @property
    def shards(self) -> list[Settings | None]:
        """Each server's settings as last read."""
        return [server.settings for server in self._latest.values()]

    @property
    def seen(self) -> list[Settings | None]:
        """`shards`, and any settings that came and went just before that reading."""
        return [*self.shards, *(each for info in self._latest.values() for each in info.recent)]

    def refresh(self, within_s: float) -> None:
        """Read the servers now, and wait a little for that."""
        self._is_read.clear()
        self._is_wanted.set()
        self._is_read.wait(within_s)

    def read(self, first: ServerInfo) -> ServerInfo | None:
        """Probe one of the servers again; None if it has gone or restarted."""
        with suppress(UnreachableError):
            if (now := self._probe(first.url)).instance == first.instance:
                self._logs[first.url] = *self._made_in_set_up(first, now), *now.changes
                self._latest[first.url] = now
                return now
        return None

    def since(self, start: float) -> list[Change]:
        """The changes that the first settings lack, timed from the test's `start`."""
        logs = [[self._not_before(start, each) for each in log] for log in self._logs.values()]
        return changes_since(logs, start)

    def _made_in_set_up(self, first: ServerInfo, now: ServerInfo) -> list[Change]:
        """What was changed after our first probe, but before the server's first game request."""
        known = first.settings.variables() if first.settings else {}
        news = {
            n: v for n, v in now.opening.items() if v not in (first.opening.get(n), known.get(n))
        }
        return [Change(self._began_at, news)] if news else []

    def _not_before(self, start: float, change: Change) -> Change:
        """Move a step that was made while the test was set up to its start."""
        is_in_set_up = self._began_at <= change.time_s + change.over_s < start
        return structs.replace(change, time_s=start, over_s=0) if is_in_set_up else change

    def _watch(self) -> None:
        while True:
            self._is_wanted.wait(READ_EVERY_S)
            self._is_wanted.clear()
            if self._is_over:
                return
            for server in self._first:
                if server.settings:
                    self.read(server)
            self._is_read.set()
