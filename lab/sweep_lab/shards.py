"""From the server addresses that a user gives to the shards behind them."""

import socket
from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit

from sweep_core.errors import UnreachableError


def resolve_shards(urls: Iterable[str]) -> list[str]:
    """One URL a shard: a name with several addresses becomes those addresses."""
    return list(dict.fromkeys(shard for url in urls for shard in _shards_of(url)))


def _shards_of(url: str) -> list[str]:
    parts = urlsplit(url)
    try:
        found = socket.getaddrinfo(parts.hostname, parts.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise UnreachableError(f"cannot find {parts.hostname}: {error}") from None
    addresses = {ip_address(entry[4][0]) for entry in found}
    # A host's IPv4 and IPv6 addresses are the same servers twice.
    addresses = {address for address in addresses if address.version == 4} or addresses
    # A certificate names the host, so behind HTTPS the name must stay.
    if len(addresses) == 1 or parts.scheme == "https":
        return [url]
    port = f":{parts.port}" if parts.port else ""
    hosts = [f"[{each}]" if each.version == 6 else str(each) for each in sorted(addresses, key=int)]
    return [f"http://{host}{port}{parts.path}" for host in hosts]
