import asyncio
from random import Random
from time import monotonic

import pytest
import uvloop

from sweep_server.contest.delay_queue import BEST_TIMER, DelayQueue, loop_timer


@pytest.mark.parametrize("make_timer", [BEST_TIMER, loop_timer])
def test_calls_come_in_order_and_never_early(make_timer):
    async def run():
        delay_queue, calls, done = DelayQueue(make_timer), [], asyncio.Event()
        start, rng = monotonic(), Random(0)
        for due in (start + rng.uniform(-0.01, 0.08) for _ in range(500)):
            delay_queue.call_at(due, lambda due: calls.append((due, monotonic())), due)
        delay_queue.call_at(start + 0.09, done.set)
        await done.wait()
        return calls

    calls = uvloop.run(run())
    assert len(calls) == 500 and calls == sorted(calls)
    assert all(called >= due for due, called in calls)
