import asyncio

import pytest
from prometheus_client import CollectorRegistry, generate_latest

from sweep_core.settings import Settings
from sweep_server.contest.app import create_app, with_metrics
from sweep_server.contest.dispatcher import Dispatcher


def test_a_scrape_lets_replies_pass_and_still_shows_one_moment():
    metrics, registry = Dispatcher(Settings()).metrics, CollectorRegistry()
    registry.register(metrics)
    at_the_start = generate_latest(registry)

    async def answer_during_a_scrape():
        scrape = asyncio.create_task(metrics.exposition())
        await asyncio.sleep(0)
        while not scrape.done():
            metrics.answered("hit", 200, 0, 0, 0)
            await asyncio.sleep(0)
        return scrape.result()

    page = asyncio.run(answer_during_a_scrape())
    assert page.startswith(at_the_start)
    assert b'latency_seconds_count{endpoint="hit"} 0\n' in page
    assert metrics.game_requests > 0


def test_a_fault_in_the_server_is_counted_apart_from_injected_errors():
    app, sent = create_app(Settings()), []
    dispatcher = app.state.dispatcher
    dispatcher.stats = lambda _: 1 / 0
    scope = {"type": "http", "method": "GET", "path": "/stats", "query_string": b"", "headers": []}

    async def send(message):
        sent.append(message)

    with pytest.raises(ZeroDivisionError):
        asyncio.run(with_metrics(app, dispatcher.metrics)(scope, None, send))
    assert sent[0]["status"] == 500
    assert b"unexpected_errors_total 1.0" in asyncio.run(dispatcher.metrics.exposition())
