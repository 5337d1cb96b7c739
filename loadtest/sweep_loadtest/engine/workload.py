"""The protocol between the engine, which sends and times requests, and a workload, which says what
they are. A locustfile imports `hooks.LoadUser` and passes its workload to `hooks.install`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sweep_core.http import OPEN_ACCESS, HttpAccess, is_temporary_error
from sweep_core.stats.requests import Outcome

# A request's bytes, its name in the statistics, and whatever else its source needs for the reply.
PreparedRequest = tuple[bytes, str, *tuple[Any, ...]]
# Adds an amount to one of the workload's own counters, by name. They reach `LoadStats.counters`.
Increment = Callable[[str, float], None]
# Sends a request before the test, and returns the body of its 200, or else None.
Fetch = Callable[[bytes], bytes | None]


def may_pass(status: int | None) -> bool:
    """Whether a request that failed with this status, or with none, may succeed if sent again."""
    return status is None or status == 200 or is_temporary_error(status)


@dataclass(frozen=True)
class ServerUnderTest:
    """A server, how to get through to it, and the `facts` that `GeneratorWorkload.probe` found."""

    url: str
    access: HttpAccess = OPEN_ACCESS
    facts: dict[str, Any] = field(default_factory=dict)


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


class GeneratorWorkload(ABC):
    """One kind of load: its request sources, command-line options and metrics."""

    # By flag: `help`, other keywords of `add_argument`, and `in_form` to show it in the web UI.
    # The methods below get the master's values, that of `--a-b` under "a_b".
    options: Mapping[str, Mapping[str, Any]] = {}
    # The names known in advance, whose Prometheus series exist from the start.
    request_names: Sequence[str] = ()
    exports: Sequence[CounterExport] = ()

    def probe(self, server: ServerUnderTest, fetch: Fetch) -> dict[str, Any]:
        """Find out, once for each test, what sources need to know of a server, as plain data."""
        return {}

    @abstractmethod
    def new_source(
        self, server: ServerUnderTest, options: dict[str, Any], increment: Increment
    ) -> RequestSource:
        """A source of requests for `server`."""

    def describe(self, name: str) -> tuple[str, str]:
        """The method and path that stand for a request name in Locust's rows and in failures."""
        return "", name

    def deliberate_failure(self, status: int | None, body: bytes) -> str | None:
        """The cause of a failure that the server says it chose, which shows that it is up."""
        return None

    def labels(self, options: dict[str, Any]) -> dict[str, str]:
        """The labels to add to the `test_info` metric."""
        return {}
