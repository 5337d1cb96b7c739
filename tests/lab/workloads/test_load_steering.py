"""Real load tests whose rate or users change. They mostly wait, so all run at once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from sweep_lab.inputs.options import Placement
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.workloads.load import LoadWorkload
from sweep_lab.workloads.workload import Context
from sweep_loadtest.engine.config import Timeouts


def load(*changes, **typed):
    schedule = [{"time": time_s, **change} for time_s, change in changes]
    workload = LoadWorkload.parse({"duration": 8, "schedule": schedule, **typed})
    context = Context(workload.settings({}), StopRequests(), lambda _: None, trial="quiet")
    with workload.session([workload], Placement()) as run:
        return run(workload, context)


@pytest.fixture(scope="module")
def results():
    with ThreadPoolExecutor(2) as threads:
        return {
            "rate": threads.submit(load, (2, {"rate": 90}), (5, {"rate": 10}), rate=0.01),
            "users": threads.submit(
                load, (2, {"users": 12}), (5, {"users": 2}), users=4, processes=2
            ),
        }


def test_a_new_rate_holds_from_its_moment_even_if_the_old_had_nothing_left_to_send(results):
    test = results["rate"].result()
    up, down = test.changes
    sent = 90 * (down.time_s - up.time_s) + 10 * (8 - down.time_s)
    assert test.requests == pytest.approx(sent, abs=60)
    assert [test.timeline[second]["target_rate"] for second in (0, 3, 7)] == [0.01, 90, 10]
    assert [phase["label"] for phase in test.phases] == ["start", "rate=90", "rate=10"]
    assert (test.unsent, test.steered, test.recovery) == (0, False, "unknown")


def test_users_come_and_go_and_leave_no_board_open(results):
    test = results["users"].result()
    users = [row["users"] for row in test.timeline]
    assert (users[0], max(users), users[-1]) == (4, 12, 2)
    assert (test.refused, test.errors) == (0, 0)
    assert not [note for note in test.notes if "could not be checked in" in note]


def test_timeouts_only_ever_grow():
    assert Timeouts(5, 30, 12).at_least(Timeouts(9, 20, 11)) == Timeouts(9, 30, 12)
    assert Timeouts(5, 30).at_least(Timeouts(1, 1, 11)).patience_s is None
