import asyncio
from time import monotonic

from sweep_farm.worker.slots import SPACING, StartPacer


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
