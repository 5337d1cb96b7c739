import asyncio
from time import monotonic

import pytest

from sweep_farm.policy import FEWEST_BOARDS_HELD, enough_boards
from sweep_farm.worker.slots import SPACING, StartPacer
from sweep_farm.worker.stats import PlayStats


def turns_given(monkeypatch, cpu_a_board_s, wanted):
    """When each deal had its turn, once two boards have taken that much CPU each."""
    clock = iter([0, 0, 2 * cpu_a_board_s])
    monkeypatch.setattr("sweep_farm.worker.slots.process_time", lambda: next(clock))

    async def deal_all():
        pacer, turns = StartPacer(), []
        pacer.note_board()
        pacer.note_board()
        for is_wanted in wanted:
            pacer.schedule(lambda is_wanted=is_wanted: turns.append(monotonic()) or is_wanted)
        at_once = len(turns)
        while len(turns) < len(wanted):
            await asyncio.sleep(0.005)
        return at_once, turns

    return asyncio.run(deal_all())


def test_deals_are_spaced_by_the_cpu_that_a_board_takes(monkeypatch):
    at_once, turns = turns_given(monkeypatch, 0.2, [True] * 3)
    assert at_once == 1
    assert turns[-1] - turns[0] >= 2 * SPACING * 0.2 - 0.01


def test_a_deal_that_is_no_longer_wanted_keeps_no_other_waiting(monkeypatch):
    at_once, _ = turns_given(monkeypatch, 60, [False, False, True])
    assert at_once == 3


@pytest.mark.parametrize(
    ("path", "is_server_busy", "enough"),
    [
        ({"hit": 1}, True, 600),
        ({"hit": 0.1, "worker": 0.5, "connections": 0.4}, False, 60),
        ({"hit": 0.1, "unknown": 0.9}, True, 60),
        ({"hit": 0.1, "unknown": 0.9}, False, 600),  # as behind a slow proxy
        ({"network": 0.5, "retries": 0.5}, True, 600),
        ({"worker": 1}, False, FEWEST_BOARDS_HELD),
    ],
)
def test_fewer_than_200_boards_are_enough_only_if_they_queue(path, is_server_busy, enough):
    stats = PlayStats(boards=200, timed_boards=1, path_seconds=path)
    unqueued = stats.unqueued_boards(200, 1, is_server_busy=is_server_busy)
    assert enough_boards(unqueued) == pytest.approx(enough, abs=1)
