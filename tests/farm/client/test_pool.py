import asyncio
import gc
import socket
import weakref

import pytest
import uvloop

from sweep_farm.client.pool import Pool


@pytest.mark.parametrize("closer", ["pool", "server"])
def test_a_closed_connection_is_freed_without_the_garbage_collector(closer, caplog):
    async def open_and_close(port):
        pool = Pool(f"http://127.0.0.1:{port}", 1)
        await pool.reach()
        [connection] = map(weakref.ref, pool._open)
        (pool if closer == "pool" else listener.accept()[0]).close()
        await asyncio.sleep(0.05)
        return connection()

    gc.disable()
    try:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            assert uvloop.run(open_and_close(listener.getsockname()[1])) is None
    finally:
        gc.enable()
    assert not caplog.records


def test_requests_left_unanswered_when_the_pool_closes_are_no_failures():
    async def close_in_mid_request(port):
        pool = Pool(f"http://127.0.0.1:{port}", 100)
        for _ in range(100):
            pool.request(b"GET /score HTTP/1.1\r\n\r\n")
        while pool.backlog:
            await asyncio.sleep(0.01)
        pool.close()
        return pool.window.take_counts()

    with socket.create_server(("127.0.0.1", 0), backlog=128) as listener:
        assert uvloop.run(close_in_mid_request(listener.getsockname()[1])) == (0, 0, 0)
