"""The driver's view of a server that reports only its score, and of one that is down."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress
from time import monotonic

import pytest

from sweep_core.errors import UnreachableError
from sweep_core.settings import Settings
from sweep_core.stats.requests import Outcome, RequestStats
from sweep_core.wire import Endpoint
from sweep_farm.driver.estimator import SettingsEstimator
from sweep_farm.driver.servers import Servers
from sweep_farm.tuning import choose_strategy
from sweep_farm.worker.actor import Worker, WorkerConfig
from sweep_farm.worker.context import ShardConfig
from tests.support import free_port

FRAMINGS = {
    "length": "HTTP/1.1 {status} X\r\ncontent-length: {size}\r\n\r\n{body}",
    "chunks": "HTTP/1.1 {status} X\r\ntransfer-encoding: chunked\r\n\r\n"
    "{size:x}\r\n{body}\r\n0\r\n\r\n",
    "close": "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {size}\r\n\r\n{body}",
    "close, no length": "HTTP/1.0 {status} X\r\n\r\n{body}",
}


class ScoreOnly:
    """Reads its score as a request arrives, and answers `wait_s` later."""

    def __init__(self, framing):
        self.score, self.framing, self.wait_s = 0, framing, 0
        self.asked = asyncio.Event()
        self.writers = []

    async def serve(self, reader, writer):
        self.writers.append(writer)
        with closing(writer), suppress(OSError, EOFError, asyncio.CancelledError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                status, body = 200 if b"/score" in head else 404, f'{{"score": {self.score}}}'
                self.asked.set()
                await asyncio.sleep(self.wait_s)
                reply = FRAMINGS[self.framing].format(status=status, size=len(body), body=body)
                writer.write(reply.encode())
                if "close" in self.framing:
                    return


@asynccontextmanager
async def contacted(framing="length"):
    server = ScoreOnly(framing)
    async with await asyncio.start_server(server.serve, "127.0.0.1", 0) as listener:
        with closing(Servers([f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"])) as ours:
            await ours.contact()
            yield server, ours


@pytest.mark.parametrize("framing", FRAMINGS)
def test_a_score_that_falls_is_no_restart_however_replies_end(framing):
    async def count():
        async with contacted(framing) as (server, ours):
            for server.score in (100, 30):
                await ours.poll(30)
            return ours.counts()[0]

    counted = asyncio.run(count())
    assert (counted.score, counted.restarts) == (30, 0)


def test_points_from_before_a_restart_are_kept():
    async def count():
        async with contacted() as (server, ours):
            server.score = 100
            await ours.poll(30)
            server.score = 30
            for writer in server.writers:
                writer.close()
            await ours.poll(30)
            return ours.counts()[0]

    counted = asyncio.run(count())
    assert (counted.score, counted.restarts) == (130, 1)


def test_the_last_count_waits_for_a_slow_score(monkeypatch):
    monkeypatch.setattr("sweep_farm.driver.servers.LAST_COUNT_AWAITED_S", 0.9)

    async def count():
        async with contacted() as (server, ours):
            server.wait_s = 0.5
            await ours.take_baseline()
            server.asked.clear()
            await ours.poll(0)
            await server.asked.wait()
            server.score = 7
            await ours.finish()
            return ours.counts()[0]

    counted = asyncio.run(count())
    assert (counted.score, counted.is_current) == (7, True)


def test_a_poll_whose_reply_is_lost_is_made_again_at_once():
    async def count():
        async with contacted() as (server, ours):
            server.asked.clear()
            server.wait_s = 60
            await ours.poll(0)
            await server.asked.wait()
            server.wait_s, server.score = 0, 7
            await ours.poll(4)
            return ours.counts()[0]

    counted = asyncio.run(count())
    assert (counted.score, counted.restarts) == (7, 0)


def test_a_stalled_driver_takes_no_server_for_silent(monkeypatch):
    async def silences():
        async with contacted() as (server, ours):
            server.wait_s, now = 60, monotonic() + 100
            monkeypatch.setattr("sweep_farm.driver.shard.monotonic", lambda: now)
            after_the_stall = ours.any_silent_for_s
            for _ in range(10):
                await ours.poll(0)
                now += 1
            return after_the_stall, ours.any_silent_for_s

    assert asyncio.run(silences()) == pytest.approx((2, 12), abs=0.9)


def test_queueing_is_not_taken_for_injected_latency():
    async def estimate():
        async with contacted() as (server, ours):
            [shard], played = ours.shards, RequestStats()
            server.wait_s = shard.poll_wait_s + 0.2
            await ours.poll(30)
            for endpoint in Endpoint:
                played.record(endpoint, Outcome.OK, 1)
            estimator = SettingsEstimator(shard)
            estimator.refine(played)
            return 1000 * shard.settings.latency[Endpoint.HIT].mean

    assert asyncio.run(estimate()) < 805


def test_only_a_late_worker_may_join_while_a_shard_is_down(monkeypatch):
    monkeypatch.setattr("sys.setswitchinterval", lambda _: None)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)

    async def join(is_late):
        async with contacted() as (_, ours):
            urls = ours.shards[0].url, f"http://127.0.0.1:{free_port()}"
            shards = [ShardConfig(url, Settings(), False, {}, 8, paced=False) for url in urls]
            choice = choose_strategy("blind", Settings(), workers=1, shards=2, boards=2)
            worker = Worker()
            try:
                await worker.join(WorkerConfig(choice, shards, 2, 1), "ticket", is_late=is_late)
                return await worker.board_ids()
            finally:
                await worker.leave()

    assert len(asyncio.run(join(is_late=True))) == 2
    with pytest.raises(UnreachableError):
        asyncio.run(join(is_late=False))
