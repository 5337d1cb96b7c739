import asyncio
from random import Random
from time import monotonic

import pytest
import uvloop

from sweep_server.contest.timetable import BEST_ALARM, Timetable, loop_alarm


@pytest.mark.parametrize("alarm", [BEST_ALARM, loop_alarm])
def test_calls_come_in_order_and_never_early(alarm):
    async def run():
        timetable, calls, done = Timetable(alarm), [], asyncio.Event()
        start, rng = monotonic(), Random(0)
        for due in (start + rng.uniform(-0.01, 0.08) for _ in range(500)):
            timetable.call_at(due, lambda due: calls.append((due, monotonic())), due)
        timetable.call_at(start + 0.09, done.set)
        await done.wait()
        return calls

    calls = uvloop.run(run())
    assert len(calls) == 500 and calls == sorted(calls)
    assert all(called >= due for due, called in calls)
