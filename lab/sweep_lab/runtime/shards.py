"""From the server addresses that a user gives to the shards behind them."""

import socket
from collections.abc import Iterable

from sweep_core.addresses import shards_behind


def resolve_shards(urls: Iterable[str]) -> list[str]:
    return shards_behind(urls, socket.getaddrinfo)
