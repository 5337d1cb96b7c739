"""Counting layouts without listing them: a sweep forwards through each component, and one back.

Partial layouts that have placed as many mines, and leave every open clue needing the same, are one
node. Going forwards, a node's weight is the ways to reach it; coming back, its worth is the ways
to finish from it. Their product along an edge is the share of all layouts that take that edge.
"""

import numpy as np

from sweep_core.solver.kernels.compiler import Floats, Ints, kernel
from sweep_core.solver.kernels.plan import (
    BOX_SIZE,
    CHECKS_END,
    ENDS_COMPONENT,
    MASK,
    OPENS,
    PER_MINE,
    ROOM,
    SHIFT,
    mask_for,
)

# An edge leads from a node to one of the next step by putting some mines in the step's box.
SOURCE, TARGET, PLACED = range(3)
# The nodes that a step made, and the end of the edges into them.
FIRST_NODE, NODES_END, EDGES_END = range(3)

# No weight that is above zero falls below this, so a probability of 0 is always a proof and never
# an underflow. Three such factors still fit in a float.
TINY = 1e-100
_LAST_DIGIT = 2.0**-53

# Multiplying by this mixes the bits of a key.
SCATTER = 0x5851F42D4C957F2D


@kernel
def sweep_forwards(
    steps: Ints,
    checks: Ints,
    mines: int,
    odds: float,
    states: Ints,
    weights: Floats,
    edges: Ints,
    layers: Ints,
    ways: Floats,
) -> float:
    """Fills the last five arrays. Every mine weighs `odds`, and every layer is scaled to sum to 1.

    Returns the log of what was scaled away: -inf for a contradiction, NaN if the arrays are full.
    """
    slots = np.empty(2 * len(states), np.int64)
    placed_mask = mask_for(mines)
    nodes = edge = first = 0
    log_scale = 0.0
    for step in range(len(steps)):
        size = steps[step, BOX_SIZE]
        if step == 0 or steps[step - 1, ENDS_COMPONENT]:
            states[nodes], weights[nodes], first = 0, 1.0, nodes
            nodes += 1
        end, most_edges = nodes, (nodes - first) * (size + 1)
        if nodes + most_edges >= len(states) or edge + most_edges >= len(edges):
            return np.nan
        slot_mask = mask_for(most_edges)
        for slot in range(slot_mask + 1):
            slots[slot] = 0
        ways[step, 0] = 1.0
        for placed in range(size):
            ways[step, placed + 1] = ways[step, placed] * odds * (size - placed) / (placed + 1)

        total = 0.0
        first_check = steps[step - 1, CHECKS_END] if step else 0
        for source in range(first, end):
            state = states[source] + steps[step, OPENS]
            fewest, most = 0, min(size, mines - (state & placed_mask))
            for check in range(first_check, steps[step, CHECKS_END]):
                need = state >> checks[check, SHIFT] & checks[check, MASK]
                fewest, most = max(fewest, need - checks[check, ROOM]), min(most, need)
            for placed in range(fewest, most + 1):
                reached = state + placed * steps[step, PER_MINE]
                slot = (reached ^ reached >> 31) * SCATTER >> 36 & slot_mask
                while slots[slot] and states[slots[slot]] != reached:
                    slot = (slot + 1) & slot_mask
                if not slots[slot]:
                    slots[slot], states[nodes], weights[nodes] = nodes, reached, 0.0
                    nodes += 1
                flow = weights[source] * ways[step, placed]
                weights[slots[slot]] += flow
                total += flow
                edges[edge, SOURCE], edges[edge, TARGET] = source, slots[slot]
                edges[edge, PLACED] = placed
                edge += 1
        if nodes == end:
            return -np.inf

        scale = 1 / total
        log_scale += np.log(total)
        for node in range(end, nodes):
            weights[node] = max(weights[node] * scale, TINY)
        for placed in range(size + 1):
            ways[step, placed] *= scale
        layers[step, FIRST_NODE], layers[step, NODES_END] = end, nodes
        layers[step, EDGES_END] = edge
        first = end
    return log_scale


@kernel
def sweep_backwards(
    steps: Ints, weights: Floats, worth: Floats, edges: Ints, layers: Ints, ways: Floats, p: Floats
) -> bool:
    """From the `worth` of each component's last nodes, fills `p` by step.

    False if the count rests on a weight that was raised to `TINY`, and so cannot be trusted.
    """
    for step in range(len(steps) - 1, -1, -1):
        size = steps[step, BOX_SIZE]
        mine = safe = all_onward = 0.0
        for edge in range(layers[step - 1, EDGES_END] if step else 0, layers[step, EDGES_END]):
            source, placed = edges[edge, SOURCE], edges[edge, PLACED]
            if worth[edges[edge, TARGET]] > 0:
                onward = max(worth[edges[edge, TARGET]], TINY) * ways[step, placed]
                worth[source] += onward
                all_onward += onward
                mine += weights[source] * onward * placed
                safe += weights[source] * onward * (size - placed)
        if TINY * all_onward > _LAST_DIGIT * (mine + safe):
            return False
        p[step] = share(mine, safe)
    return True


@kernel
def share(mine: float, safe: float) -> float:
    """A probability that rounding never turns into a certainty."""
    if mine == 0 or safe == 0:
        return 0.0 if mine == 0 else 1.0
    return min(max(mine / (mine + safe), TINY), 1 - _LAST_DIGIT)
