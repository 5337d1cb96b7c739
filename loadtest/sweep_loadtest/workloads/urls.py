"""The workload of `--url`: fixed requests, sent in turn. Redirects are never followed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import msgspec

from sweep_core.http import HttpAccess, route_to
from sweep_core.stats.requests import Outcome
from sweep_loadtest.engine.config import GeneratorConfig, ServerUnderTest
from sweep_loadtest.engine.workload import (
    Increment,
    PreparedRequest,
    RequestSource,
    RequestWorkload,
)

# Any success, and the answer to a conditional request.
USUAL_STATUSES = frozenset([*range(200, 300), 304])
BODILESS_METHODS = "GET", "HEAD", "OPTIONS", "DELETE"
_OK, _FAILED = Outcome.OK, Outcome.FAILED


@dataclass(frozen=True)
class UrlRequest:
    """A request for `target`, a path and query. Without an `origin`, it goes to every server."""

    name: str
    method: str
    origin: str
    target: str
    has_body: bool


@dataclass(frozen=True)
class UrlOptions:
    """The `statuses` are those that count as served, if not the usual ones."""

    requests: Sequence[UrlRequest]
    body: bytes
    content_type: str
    statuses: Sequence[int]


class UrlWorkload(RequestWorkload):
    """Its options are a `UrlOptions`, as plain data."""

    reads_replies = False

    def new_source(
        self, server: ServerUnderTest, config: GeneratorConfig, increment: Increment
    ) -> RequestSource:
        options = msgspec.convert(config.test.workload_options, UrlOptions)
        requests = [
            (_encode(each, options, server.url, config.test.access), each.name)
            for each in options.requests
            if each.origin in ("", server.url)
        ]
        first = len(requests) * config.worker // config.workers  # or a short test would miss some
        return UrlSource(
            requests[first:] + requests[:first], frozenset(options.statuses) or USUAL_STATUSES
        )

    def names(self, options: dict[str, Any]) -> list[str]:
        return [each["name"] for each in options.get("requests", ())]

    def unexpected(self, status: int) -> str:
        return f"status {status}" + ", a redirect, which is not followed" * (300 <= status < 400)

    def labels(self, options: dict[str, Any]) -> dict[str, str]:
        return {"profile": "url"}


class UrlSource(RequestSource):
    is_shared = True

    def __init__(self, requests: Sequence[PreparedRequest], statuses: Collection[int]) -> None:
        self._requests, self._statuses = cycle(requests), statuses

    def next_request(self) -> PreparedRequest:
        return next(self._requests)

    def classify(self, request: PreparedRequest, status: int | None, body: bytes) -> Outcome:
        return _OK if status in self._statuses else _FAILED


def _encode(request: UrlRequest, options: UrlOptions, url: str, access: HttpAccess) -> bytes:
    *_, prefix, head = route_to(url, access)
    body = options.body if request.has_body else b""
    given = {line.partition(":")[0].lower() for line in access.headers.lines}
    # Some gateways refuse a request that lacks one of the first two.
    defaults = {"user-agent": "sweepfarm", "accept": "*/*"}
    if body:
        defaults["content-type"] = options.content_type
    if body or request.method not in BODILESS_METHODS:
        defaults["content-length"] = str(len(body))
    head += "".join(f"{name}: {value}\r\n" for name, value in defaults.items() if name not in given)
    return f"{request.method} {prefix}{request.target} HTTP/1.1\r\n{head}\r\n".encode() + body
