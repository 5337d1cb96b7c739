"""A server's pool of handlers and its queue, as the server and the simulator both run it."""

from collections import deque
from typing import Generic, TypeVar

# What the 429 of a full queue asks a client to wait. The header counts whole seconds.
RETRY_AFTER_S = 1
# Requests stay queued after their clients have left, so even a queue with no limit set needs one.
LONGEST_QUEUE = 50_000

T = TypeVar("T")


class HandlerPool(Generic[T]):
    """Gives each request a handler, in order of arrival. It keeps no time.

    Attributes:
        size: The requests served at once; None for any number. It may be changed at any moment:
            requests keep the handlers that they have, and `next_to_serve` fills any new ones.
        queue_limit: The requests that may wait; None for `LONGEST_QUEUE`.
    """

    def __init__(self, size: int | None = None, queue_limit: int | None = None) -> None:
        self.size, self.queue_limit = size, queue_limit
        self.busy = 0
        self.queue: deque[T] = deque()

    @property
    def is_full(self) -> bool:
        """Whether the queue has no room for another request."""
        return len(self.queue) >= (LONGEST_QUEUE if self.queue_limit is None else self.queue_limit)

    def acquire(self) -> bool:
        """Take a handler for a new request, unless it must `enqueue`."""
        if self.size is not None and (self.busy >= self.size or self.queue):
            return False
        self.busy += 1
        return True

    def enqueue(self, request: T) -> bool:
        """Queue a request, unless the queue is full."""
        if self.is_full:
            return False
        self.queue.append(request)
        return True

    def release(self) -> None:
        self.busy -= 1

    def next_to_serve(self) -> T | None:
        """Give a free handler to the oldest request in the queue, if there are both."""
        if not self.queue or (self.size is not None and self.busy >= self.size):
            return None
        self.busy += 1
        return self.queue.popleft()
