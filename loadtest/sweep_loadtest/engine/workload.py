"""The protocol between the engine, which sends and times requests, and a workload, which says what
they are.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sweep_core.http import HttpAccess, is_temporary_error
from sweep_core.stats.requests import Outcome
from sweep_loadtest.engine.config import GeneratorConfig, ServerUnderTest

# A request's bytes, its name in the statistics, and whatever else its source needs for the reply.
PreparedRequest = tuple[bytes, str, *tuple[Any, ...]]
# Adds an amount to one of the workload's own counters, by name. They reach `LoadStats.counters`.
Increment = Callable[[str, float], None]
# Sends a request before the test, and returns the body of its 200, or else None.
Fetch = Callable[[bytes], bytes | None]


def may_pass(status: int | None) -> bool:
    """Whether a request that failed with this status, or with none, may succeed if sent again."""
    return status is None or status == 200 or is_temporary_error(status)


class RequestSource(ABC):
    """Makes the requests for one server and classifies their replies. It does no I/O.

    A generator has one source for each server, which may have many requests in flight. In the
    closed model each user has a source of its own, unless `is_shared` is set.
    """

    is_shared = False

    @property
    def needs_clean_up(self) -> bool:
        return False

    def set_up(self) -> Iterable[PreparedRequest]:
        """The requests to send first, one at a time. The measured window waits for them."""
        return ()

    @abstractmethod
    def next_request(self) -> PreparedRequest:
        """The request to send now. There must always be one."""

    @abstractmethod
    def classify(self, request: PreparedRequest, status: int | None, body: bytes) -> Outcome:
        """Take in the reply to any request of this source. `status` is None if none came."""

    def clean_up(self) -> Iterable[PreparedRequest]:
        """The requests to send once all others have ended. Many of them may be sent at once.

        While `needs_clean_up` stays true and the server answers, it is called again.
        """
        return ()


class CounterExport(NamedTuple):
    """The Prometheus metric, less its prefix, that shows one of a workload's counters."""

    counter: str
    metric: str
    description: str
    is_gauge: bool = False


class GeneratorWorkload:
    """One kind of load: its command-line options, names and metrics."""

    # By flag: `help`, other keywords of `add_argument`, and `in_form` to show it in the web UI.
    # `LoadTest.workload_options` has the master's values, that of `--a-b` under "a_b".
    options: Mapping[str, Mapping[str, Any]] = {}
    exports: Sequence[CounterExport] = ()
    # Whether replies take about the same time, beyond any wait that they tell.
    are_replies_alike = False

    def probe(self, url: str, access: HttpAccess, fetch: Fetch) -> dict[str, Any]:
        """Find out, once for each test, what sources need to know of a server, as plain data."""
        return {}

    def names(self, options: dict[str, Any]) -> Sequence[str]:
        """The request names known in advance. `options` are empty before the first test."""
        return ()

    def describe(self, name: str) -> tuple[str, str]:
        """The method and path that stand for a request name in Locust's rows and in failures."""
        return "", name

    def labels(self, options: dict[str, Any]) -> dict[str, str]:
        """The labels to add to the `test_info` metric."""
        return {}


class RequestWorkload(GeneratorWorkload, ABC):
    """A workload that the engine sends over its own connections."""

    # Whether its sources need the bodies of replies, whose `Server-Timing` is then read too.
    reads_replies = True

    @abstractmethod
    def new_source(
        self, server: ServerUnderTest, config: GeneratorConfig, increment: Increment
    ) -> RequestSource:
        """A source of requests for `server`."""

    def deliberate_failure(self, status: int | None, body: bytes) -> str | None:
        """The cause of a failure that the server says it chose, which shows that it is up."""
        return None

    def unexpected(self, status: int) -> str:
        """The cause of any other failure that had a reply."""
        return "a reply of the wrong form" if status == 200 else f"status {status}"
