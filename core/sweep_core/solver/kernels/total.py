"""The mine total, which is all that ties the components to each other and to the interior."""

from math import lgamma

import numpy as np

from sweep_core.solver.kernels.compiler import Floats, Ints, kernel
from sweep_core.solver.kernels.plan import ENDS_COMPONENT
from sweep_core.solver.kernels.sweep import FIRST_NODE, NODES_END, TINY, share

# A component: its last nodes (a state there is just its mines), its fewest mines, and the start
# and length of the distribution of spare mines, above their fewest, in the components before it.
_FIRST, _END, _FEWEST, _START, _LENGTH = range(5)


@kernel
def share_total(
    steps: Ints,
    layers: Ints,
    states: Ints,
    weights: Floats,
    worth: Floats,
    interior: int,
    mines: int,
    odds: float,
    budget: int,
) -> tuple[float, float, float, bool]:
    """Gives each component's last nodes their `worth`: the ways to place the other mines.

    Returns the weight of all layouts (0 if none, NaN past the budget), the log of what was scaled
    away, the interior's probability, and whether these `odds` expect too many mines.
    """
    parts = np.empty((len(steps) + 1, 5), np.int64)
    count, start, length, spare = 0, 0, 1, mines
    for step in range(len(steps)):
        if steps[step, ENDS_COMPONENT]:
            fewest, most = mines, 0
            for node in range(layers[step, FIRST_NODE], layers[step, NODES_END]):
                fewest, most = min(fewest, states[node]), max(most, states[node])
            parts[count, _FIRST] = layers[step, FIRST_NODE]
            parts[count, _END] = layers[step, NODES_END]
            parts[count, _FEWEST], parts[count, _START] = fewest, start
            parts[count, _LENGTH] = length
            count += 1
            if most > fewest:
                start, length = start + length, length + most - fewest
            spare -= fewest
    if start > budget:
        return np.nan, 0.0, 0.0, False
    low, high = max(spare - interior, 0), min(spare, length - 1)
    if low > high:
        return 0.0, 0.0, 0.0, False

    before = np.empty(start + 3 * length, np.float64)
    for index in range(len(before)):
        before[index] = 0.0
    before[0] = 1.0
    for part in range(count):
        here, size = parts[part, _START], parts[part, _LENGTH]
        if parts[part, _END] - parts[part, _FIRST] > 1:
            for node in range(parts[part, _FIRST], parts[part, _END]):
                there = here + size + states[node] - parts[part, _FEWEST]
                for index in range(size):
                    if before[here + index] > 0:
                        before[there + index] += max(before[here + index] * weights[node], TINY)

    # By spare mines used so far, the ways to place the rest: at first, all in the interior.
    after, earlier = start + length, start + 2 * length
    rest = spare - low
    log_ways = lgamma(interior + 1.0) - lgamma(rest + 1.0) - lgamma(interior - rest + 1.0)
    log_ways += rest * np.log(odds)
    peak = 0.0
    for used in range(low, high):
        rest = spare - used
        ratio = rest / (odds * (interior - rest + 1))
        before[after + used + 1] = before[after + used] + np.log(ratio)
        peak = max(peak, before[after + used + 1])
    total = mine = safe = 0.0
    expected = interior * odds / (1 + odds)
    for used in range(length):
        expected += used * before[start + used]
        if low <= used <= high:
            before[after + used] = max(np.exp(before[after + used] - peak), TINY)
            flow = before[after + used] * before[start + used]
            total += flow
            mine += flow * (spare - used)
            safe += flow * (interior - spare + used)

    for part in range(count - 1, -1, -1):
        here, size = parts[part, _START], parts[part, _LENGTH]
        if parts[part, _END] - parts[part, _FIRST] == 1:
            worth[parts[part, _FIRST]] = 1.0
            continue
        for index in range(size):
            before[earlier + index] = 0.0
        for node in range(parts[part, _FIRST], parts[part, _END]):
            there, ways = after + states[node] - parts[part, _FEWEST], 0.0
            for index in range(size):
                if before[there + index] > 0:
                    ways += before[here + index] * before[there + index]
                    before[earlier + index] += max(before[there + index] * weights[node], TINY)
            worth[node] = ways
        after, earlier = earlier, after
    return total, log_ways + peak, share(mine, safe), expected > spare
