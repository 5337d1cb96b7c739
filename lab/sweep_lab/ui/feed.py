"""The page's data, and the stream of server-sent events that keeps each open page up to date."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from threading import Condition

from msgspec import Raw, to_builtins
from msgspec.json import encode

# A page takes five seconds of silence for a lost connection.
HEARTBEAT_S = 2
_RETRY_MS = 1000


def _encoded(value: object) -> Raw:
    try:
        return Raw(encode(value))
    except UnicodeEncodeError:  # a file's name may hold bytes that are no text
        return Raw(json.dumps(to_builtins(value)).encode())


class Feed:
    """Holds every second so far, and the latest value of each named part of the page.

    Any thread may publish, and no reader can hold it up: one that falls behind gets all the
    seconds that it lacks in one event, and only the latest parts.
    """

    def __init__(self) -> None:
        self._seconds: list[Raw] = []
        self._parts: dict[str, Raw] = {}
        self._is_closed = False
        self._readers: set[Callable[[], object]] = set()
        self._lock = Condition()

    def publish(self, *seconds: object, **parts: object) -> None:
        with self._lock:
            self._seconds += (_encoded(each) for each in seconds)
            for name, value in parts.items():
                if (encoded := _encoded(value)) != self._parts.get(name):
                    self._parts[name] = encoded
            self._wake_readers()

    def close(self, within_s: float) -> None:
        """End the streams, and wait for their readers to be sent the last of it."""
        with self._lock:
            self._is_closed = True
            self._wake_readers()
            self._lock.wait_for(lambda: not self._readers, within_s)

    def _wake_readers(self) -> None:
        for wake in self._readers:
            wake()

    async def events(self) -> AsyncIterator[bytes]:
        """Each event has the `seconds` from number `first` on, and the `parts` that are new."""
        loop, has_news = asyncio.get_running_loop(), asyncio.Event()
        first, sent = 0, dict[str, Raw]()

        def wake() -> None:
            loop.call_soon_threadsafe(has_news.set)

        with self._lock:
            self._readers.add(wake)
        try:
            yield b"retry: %d\n\n" % _RETRY_MS
            while True:
                has_news.clear()
                with self._lock:
                    seconds, is_last = self._seconds[first:], self._is_closed
                    parts = {n: part for n, part in self._parts.items() if part is not sent.get(n)}
                yield b"data: %b\n\n" % encode({"first": first, "seconds": seconds, "parts": parts})
                if is_last:
                    return
                first, sent = first + len(seconds), sent | parts
                with suppress(TimeoutError):
                    await asyncio.wait_for(has_news.wait(), HEARTBEAT_S)
        finally:
            with self._lock:
                self._readers.remove(wake)
                self._lock.notify_all()
