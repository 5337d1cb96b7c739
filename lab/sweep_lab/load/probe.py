"""What a server tells of itself before and after a test. Only ours has much to tell."""

import json
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from sweep_core.errors import InputError, UnreachableError
from sweep_core.settings import Settings, parse_settings

TIMEOUT_S = 10
_MAX_REPLY_BYTES = 65_536


def settings_of(url: str) -> Settings | None:
    """None for a contest server that does not tell them; an error for anything else."""
    if isinstance(variables := _get(url, "/settings").get("variables"), dict):
        with suppress(InputError):
            return parse_settings(variables)
    if "score" not in _get(url, "/score"):
        raise UnreachableError(f"{url} answers, but is not a contest server: it has no /score")
    return None


class Reading(NamedTuple):
    """`instance` changes with a restart. A server that is not ours tells neither."""

    instance: object
    cpu_s: float | None


def reading_of(url: str) -> Reading | None:
    """None if the server does not answer."""
    with suppress(UnreachableError):
        stats = _get(url, "/stats")
        if isinstance(cpu_s := stats.get("cpu_s"), float):
            return Reading(stats.get("instance"), cpu_s)
        if "score" in _get(url, "/score"):  # a proxy answers for a server that is gone
            return Reading(None, None)
    return None


def _get(url: str, path: str) -> dict[str, Any]:
    """The reply's JSON object, or an empty one."""
    parts = urlsplit(url)
    connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    try:
        with closing(connect(parts.netloc, timeout=TIMEOUT_S)) as connection:
            connection.request("GET", parts.path + path)
            body = connection.getresponse().read(_MAX_REPLY_BYTES)
    except (OSError, HTTPException) as error:
        cause = error if isinstance(error, OSError) else "its reply is not HTTP"
        raise UnreachableError(f"cannot reach {url}: {cause}") from None
    with suppress(ValueError, RecursionError):
        if isinstance(content := json.loads(body), dict):
            return content
    return {}
