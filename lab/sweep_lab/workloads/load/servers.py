"""Finding the servers of a load test. Another service is sent nothing but the test's requests."""

import socket
from collections.abc import Callable

from sweep_core.errors import UnreachableError
from sweep_core.http import HttpAccess, route_to
from sweep_core.schedule import for_the_server
from sweep_farm.client.probe import CONTACT_TIMEOUT_S, ServerInfo
from sweep_lab.runtime.probes import find_servers, probe
from sweep_lab.workloads.load.options import LoadOptions

# Asks a server about itself, or raises `UnreachableError`.
Probe = Callable[[str, HttpAccess], ServerInfo]


def probe_for(options: LoadOptions) -> Probe:
    return probe if _is_the_contest_server(options) else _connect


def named_servers(options: LoadOptions) -> list[ServerInfo]:
    """Probe the running servers that the options name."""
    if _is_the_contest_server(options):
        return find_servers(options.servers, options.access)
    return [_connect(url, options.access) for url in dict.fromkeys(options.servers)]


def _is_the_contest_server(options: LoadOptions) -> bool:
    return bool(options.is_the_game or options.own_shards or for_the_server(options.schedule))


def _connect(url: str, access: HttpAccess) -> ServerInfo:
    route = route_to(url, access)
    try:
        socket.create_connection((route.address, route.port), CONTACT_TIMEOUT_S).close()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UnreachableError(f"cannot reach {url}: {cause}") from None
    return ServerInfo(url, None, None, None)
