import asyncio

from prometheus_client import CollectorRegistry, generate_latest

from sweep_core.settings import Settings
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
