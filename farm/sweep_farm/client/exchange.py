"""A call that can be awaited, for the few requests where a future's cost does not matter."""

import asyncio
from typing import NamedTuple

from sweep_farm.client.pool import Pool


class Response(NamedTuple):
    status: int
    body: bytes
    seconds: float


class _Exchange:
    def __init__(self, data: bytes, expected_s: float) -> None:
        self.data = data
        self.expected_s = expected_s
        self.response: asyncio.Future[Response] = asyncio.get_running_loop().create_future()

    def is_wanted(self) -> bool:
        return not self.response.done()

    def settle(self, status: int, body: bytes, seconds: float) -> None:
        if self.is_wanted():
            self.response.set_result(Response(status, body, seconds))


def exchange(pool: Pool, data: bytes, expected_s: float = 0) -> asyncio.Future[Response]:
    call = _Exchange(data, expected_s)
    pool.send(call, urgent=True)
    return call.response
