"""From a board's time to the limit that is named."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep_core.settings import Settings
from sweep_core.wire import Endpoint
from sweep_farm.driver.accounting import board_seconds
from sweep_farm.driver.limits import find_limit
from sweep_farm.driver.outages import note_outages
from sweep_farm.driver.state import RunConfig, RunState, ShardCount, Status
from sweep_farm.tuning import choose_strategy
from sweep_farm.worker.path import CriticalPath, Part, RoundTrip
from sweep_farm.worker.stats import PlayStats


def with_handlers(busy):
    state = state_of({"hit": 3, "handlers": 1})
    state.settings, state.injected_s[Endpoint.HIT] = Settings(handlers=10), 10 * busy
    return state


def state_of(
    path, worker=0.1, server=0.1, queued_s=0.0, solver="auto", node=0.0, solving=0.0, **seconds
):
    """One second, in which one request and one board with this critical path were played."""
    choice = choose_strategy("perfect", Settings(), workers=1, shards=1, boards=5)
    state = RunState(RunConfig(1, "perfect", solver, 1, 1, 1), choice, Settings(), 5, 100)
    state.elapsed_s = state.peak_workers = state.total.timed_boards = state.total.path_requests = 1
    state.shards = [ShardCount("s", server is not None, 0, 0, 0, server or 0, queued_s, 0, True)]
    state.worker_cpu_s, state.node_busy_s = [worker], node
    state.total.path_seconds |= path
    state.total.seconds |= seconds
    state.total.solve_seconds["cpsat"] = solving
    return state


@pytest.mark.parametrize(
    ("state", "limit", "setting"),
    [
        (
            state_of({"check": 2, "hit": 0.001, "unknown": 0.01}),
            "injected latency",
            "LATENCY__CHECK",
        ),
        (state_of({"hit": 5, "worker": 3}, worker=0.95), "worker CPU", "--workers"),
        (state_of({"hit": 1, "worker": 1, "server": 3}, 0.9, 0.9), "server CPU", "--shards"),
        (state_of({"hit": 1, "unknown": 3}, queued_s=2), "server", "--shards"),
        (state_of({"hit": 1, "unknown": 3}, server=None), "server", "--shards"),
        (state_of({"hit": 1, "unknown": 3}), "unknown", None),
        (state_of({"hit": 1, "network": 3}), "network", "APP__MAX_BOARDS"),
        (state_of({"hit": 1, "worker": 3}, awaiting_a_core=0.5), "machine CPU", None),
        (state_of({"worker": 3}, 0.6, node=1, awaiting_a_core=0.4), "machine CPU", None),
        (state_of({"worker": 3}, 0.9, node=1, awaiting_a_core=0.1), "worker CPU", "--workers"),
        (
            state_of({"worker": 6, "pauses": 3}, 1.2, solver="cpsat", solving=1, thinking=1),
            "solver",
            "--solver",
        ),
        (state_of({"hit": 1, "pauses": 3}), "strategy", "APP__MAX_BOARDS"),
        (
            state_of({"hit": 1, "strategy": 1, "pauses": 8}, 0.25, solving=0.2, strategy=0.22),
            "strategy",
            "APP__MAX_BOARDS",
        ),
        (state_of({"worker": 9}, 1, solving=0.7, strategy=0.8), "solver", "--workers"),
        (state_of({"worker": 9}, 1, solving=0.1, strategy=0.8), "worker CPU", "--workers"),
        (state_of({"worker": 9}, 1, solving=0.2, strategy=0.2), "worker CPU", "--workers"),
        (state_of({"worker": 9}, 1, solver="cpsat", solving=0.4), "worker CPU", "--solver"),
        (state_of({"worker": 9}, 1, solver="cpsat", solving=0.1), "worker CPU", "--workers"),
        (
            state_of({"hit": 1, "connections": 3}, connections_full=1),
            "connections",
            "--connections",
        ),
        (state_of({"hit": 1, "server": 3, "connections": 9}, server=None), "server", "--shards"),
        (state_of({"hit": 1, "retries": 3}), "failures", None),
        (state_of({"hit": 1, "handlers": 3}), "handlers", None),
        (with_handlers(busy=0.9), "handlers", "APP__HANDLERS"),
        (with_handlers(busy=0.5), "injected latency", "LATENCY__HIT"),
        (state_of({}), "unknown", None),
    ],
)
def test_the_limit_is_named_from_where_the_time_went(state, limit, setting):
    found = find_limit(state, board_seconds(state))
    assert (found.name, next((each["setting"] for each in found.advice), None)) == (limit, setting)


def test_a_lost_server_is_named_with_what_came_in_its_place():
    state = state_of({"hit": 1})
    state.status = Status.SERVER_LOST
    state.total.requests.note_failure("/hit: status 401")
    assert find_limit(state, board_seconds(state)).reason.endswith("at /hit: status 401.")


SECONDS = st.floats(0, 5)


@given(st.lists(st.tuples(SECONDS, SECONDS, SECONDS, st.booleans()), min_size=1), SECONDS, SECONDS)
def test_the_parts_add_up_to_the_board_s_whole_time(requests, queued_s, awaiting_s):
    path = CriticalPath({}, 0)
    for delay_s, seconds, unread_s, is_timed in requests:
        reply = b"server-timing: wait;dur=900.000, overhead;dur=3.000" * is_timed
        read_at = path.ends_at + delay_s + seconds
        trip = RoundTrip(Endpoint.HIT, Part.CONNECTIONS, seconds, read_at, unread_s, reply)
        path = path.then_request(trip, 0.5, 0.01).then(Part.STRATEGY, read_at + 0.1)
    parts = board_seconds(state_of(path.seconds, queued_s=queued_s, awaiting_a_core=awaiting_s))
    assert sum(parts.values()) == pytest.approx(path.ends_at)
    assert min(parts.values()) > -1e-9


@pytest.mark.parametrize(
    ("served", "failed", "silence_s", "is_down"),
    [(0, 0, 2, True), (0, 9, 0, True), (0, 1, 0, False), (0, 0, 0, False), (5, 9, 2, False)],
)
def test_a_second_without_answers_is_an_outage_only_if_the_shard_is_silent_or_failing(
    served, failed, silence_s, is_down
):
    outages, recent = [], PlayStats()
    recent.served["s"], recent.failed["s"] = served, failed
    for span_s in (1, 2), (2, 3), (7, 8):
        note_outages(outages, recent, {"s": silence_s}, span_s)
    assert [(each["from_s"], each["to_s"]) for each in outages] == [(1, 3), (7, 8)] * is_down
