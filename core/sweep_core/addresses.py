"""Parsing server addresses, and resolving them to shards."""

from collections.abc import Callable, Iterable
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from sweep_core.errors import InputError, UnreachableError

LOOPBACK = "127.0.0.1"

_GetAddrInfo = Callable[[str | None, int | None], Iterable[Any]]


def parse_server_url(text: str) -> str:
    """Normalise to `scheme://host[:port][/prefix]`: add a missing scheme, drop a trailing slash."""
    typed = text.strip()
    try:
        url = urlsplit(typed if "://" in typed else f"http://{typed}")
        port = url.port
    except ValueError as error:
        raise InputError(f"{text!r} is not a server address: {error}") from None
    is_plain = typed.isascii() and typed.isprintable() and not set(typed) & set(" @?#")
    if not (is_plain and url.scheme in ("http", "https") and url.hostname and port != 0):
        raise InputError(f"{text!r} is not a server address; write it like http://host:8000")
    return f"{url.scheme}://{url.netloc.lower()}{url.path.rstrip('/')}"


def url_to_reach(host: str, port: int) -> str:
    """The URL at which this machine reaches a socket bound to `host`, which may be a wildcard."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def shards_behind(urls: Iterable[str], getaddrinfo: _GetAddrInfo) -> list[str]:
    """Resolve URLs to one for each shard.

    A name with several addresses gives a URL for each, as in `http://game:8000#10.0.0.2`. The name
    stays, for proxies that route by it and for certificates.
    """
    return list(dict.fromkeys(shard for url in urls for shard in _shards_of(url, getaddrinfo)))


def _shards_of(url: str, getaddrinfo: _GetAddrInfo) -> list[str]:
    parts = urlsplit(url)
    try:
        found = getaddrinfo(parts.hostname, parts.port)
    except (OSError, UnicodeError) as error:
        raise UnreachableError(f"cannot find {parts.hostname}: {error}") from None
    addresses = {ip_address(entry[4][0]) for entry in found}
    # A host's IPv4 and IPv6 addresses are the same servers twice.
    addresses = {address for address in addresses if address.version == 4} or addresses
    return [f"{url}#{each}" for each in sorted(addresses, key=int)] if len(addresses) > 1 else [url]
