"""Why the farm speaks HTTP through httptools: the CPU that each client spends on a request."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic, process_time

import aiohttp
import uvloop
from pyreqwest.client import ClientBuilder

from benchmarks.figures import show
from sweep_core.messages import Requests, read_answered, read_dealt
from sweep_core.settings import parse_settings
from sweep_core.wire import Endpoint
from sweep_farm.client.pool import Pool
from sweep_lab.runtime.servers import local_server

CONNECTIONS = 64
SECONDS = 3
BODY = b'{"x":1,"y":1}'
JSON = {"content-type": "application/json"}


async def cpu_per_request_us(ask: Callable[[], Awaitable[bytes]]) -> float:
    """Every client is awaited alike, though a worker spares itself even that."""
    deadline, started_s = monotonic() + SECONDS, process_time()

    async def keep_asking() -> int:
        answers = 0
        while monotonic() < deadline:
            read_answered(await ask())
            answers += 1
        return answers

    answers = sum(await asyncio.gather(*(keep_asking() for _ in range(CONNECTIONS))))
    return 1e6 * (process_time() - started_s) / answers


async def compare(url: str) -> None:
    pool, requests = Pool(url, CONNECTIONS), Requests(url)
    board_id = str(read_dealt((await pool.request(requests.bare("POST", "/board"))).body).id)
    target = f"{url}/get_space_value?board_id={board_id}"

    async with aiohttp.ClientSession() as session, ClientBuilder().no_proxy().build() as client:

        async def by_httptools() -> bytes:
            request = requests.on_space(Endpoint.GET_SPACE_VALUE, board_id.encode(), 10, 9)
            return (await pool.request(request)).body

        async def by_pyreqwest() -> bytes:
            reply = await client.get(target).headers(JSON).body_bytes(BODY).build().send()
            return bytes(await reply.bytes())

        async def by_aiohttp() -> bytes:
            async with session.get(target, data=BODY, headers=JSON) as reply:
                return await reply.read()

        for ask in (by_httptools, by_pyreqwest, by_aiohttp):
            name = ask.__name__.removeprefix("by_")
            show(f"CPU a request, {name} on uvloop", await cpu_per_request_us(ask), "us")
    pool.close()


if __name__ == "__main__":
    with local_server(parse_settings({"LATENCY__GET_SPACE_VALUE": 0})) as server:
        uvloop.run(compare(server.urls[0]))
