"""The mean board's time, by what it was waiting for."""

from collections import defaultdict

from sweep_farm.driver.state import RunState
from sweep_farm.worker.path import Part

# The request that ends a turn is often the last of a burst, and queues longer than the mean one.
_TAIL_OVER_MEAN = 3


def board_seconds(state: RunState) -> defaultdict[str, float]:
    """Seconds by endpoint and by `Part`, which add up to the board's time; empty if none ended.

    Workers measure all that they can see. Here their unexplained time is given to the server as
    far as the server has measured it too, and a worker's own time is divided by what kept it busy.
    """
    total, parts = state.total, defaultdict[str, float](float)
    if not total.timed_boards:
        return parts
    parts |= {part: seconds / total.timed_boards for part, seconds in total.path_seconds.items()}

    # The kernel times unread replies in steps of some milliseconds, so their sum may overshoot.
    overshoot_s = min(parts[Part.UNKNOWN], 0)
    _move(parts, Part.UNKNOWN, Part.WORKER, overshoot_s)

    if not all(shard.has_ops_api for shard in state.shards):
        # Such a server measures nothing, but the worker's side and the idle network are measured.
        queued_s = parts[Part.UNKNOWN]
    else:
        requests = total.requests.count() + state.config.background * state.elapsed_s
        mean_s = sum(shard.queued_s for shard in state.shards) / max(requests, 1)
        queued_s = _TAIL_OVER_MEAN * mean_s * total.path_requests / total.timed_boards
    _move(parts, Part.UNKNOWN, Part.SERVER, min(queued_s, parts[Part.UNKNOWN]))

    awaiting_s, strategy_s = total.seconds["awaiting_a_core"], total.seconds["strategy"]
    if busy_s := max(sum(state.worker_cpu_s) + awaiting_s, strategy_s):
        # A `Think` on another thread holds the interpreter, and so the worker's replies.
        behind_s, thinking_s = parts[Part.WORKER], total.seconds["thinking"]
        _move(parts, Part.WORKER, Part.STRATEGY, behind_s * strategy_s / busy_s)
        _move(
            parts, Part.WORKER, Part.PAUSES, min(behind_s * thinking_s / busy_s, parts[Part.WORKER])
        )
        for part in Part.WORKER, Part.STRATEGY:
            _move(parts, part, Part.MACHINE, parts[part] * awaiting_s / busy_s)
    return parts


def _move(parts: defaultdict[str, float], source: Part, target: Part, seconds: float) -> None:
    parts[source] -= seconds
    parts[target] += seconds
