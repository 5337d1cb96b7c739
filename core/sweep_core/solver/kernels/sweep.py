"""Counting layouts without listing them: plan a sweep, run it forwards, and run it back.

Cells in exactly the same clues are interchangeable: they form a box, and a step of the sweep
decides how many mines one box holds. A clue is open from its first box to its last. While it is
open it has a bit field in the sweep's state, holding the mines that it still needs. A clue of
`SOME` mines has one bit, which any mine among its cells clears.

Partial layouts that have placed as many mines, and leave every open clue needing the same, are one
node. Going forwards, a node's weight is the ways to reach it; coming back, its worth is the ways
to finish from it. Their product along an edge is the share of all layouts that take that edge.
"""

import numpy as np

from sweep_core.solver.kernels.compiler import Floats, Ints, kernel
from sweep_core.solver.kernels.table import CELLS, MINES, SIZE, SOME

# A step: the size of its box, what it adds to a state by opening clues, what each mine in the box
# adds, the end of its checks, whether it ends a component (a set of clues linked by cells), the
# bits that a mine in it clears, and those of them that no later box can.
BOX_SIZE, OPENS, PER_MINE, CHECKS_END, ENDS_COMPONENT, CLEARS, LAST_TO_CLEAR = range(7)
# A check, one for each exact clue of a step's box: where its field is, and its cells yet to come.
SHIFT, MASK, ROOM = range(3)

STATE_BITS = 63

# An edge leads from a node to one of the next step by putting some mines in the step's box.
SOURCE, TARGET, PLACED = range(3)
# The nodes that a step made, and the end of the edges into them.
FIRST_NODE, NODES_END, EDGES_END = range(3)

# No weight that is above zero falls below this, so a probability of 0 is always a proof and never
# an underflow. Three such factors still fit in a float.
TINY = 1e-100
_LAST_DIGIT = 2.0**-53

# Multiplying by this mixes the bits of a key.
HASH_MIX = 0x5851F42D4C957F2D


@kernel
def mask_for(value: int) -> int:
    """The narrowest run of low bits that holds `value`."""
    mask = 1
    while mask < value:
        mask = 2 * mask + 1
    return mask


@kernel
def plan_sweep(table: Ints, mines: int, step_of: Ints) -> tuple[Ints, Ints, bool]:
    """Order the boxes. Returns the steps, their checks, and whether open clues fit in a state.

    Fills `step_of` by cell, with -1 for the interior: the cells that no clue mentions.
    """
    clues, links = len(table), len(table) * (table.shape[1] - CELLS) + 1
    by_cell = np.empty((2, len(step_of)), np.int64)
    by_link = np.empty((6, links), np.int64)
    by_clue = np.empty((3, clues), np.int64)
    box_of, first_link = by_cell[0], by_cell[1]
    next_link, clue_of, split_by, split_into = by_link[0], by_link[1], by_link[2], by_link[3]
    box_size, step_of_box = by_link[4], by_link[5]
    room, shift_of, open_clues = by_clue[0], by_clue[1], by_clue[2]
    for cell in range(len(step_of)):
        box_of[cell] = first_link[cell] = 0

    # Each clue splits the boxes it touches, and joins the linked list of each of its cells.
    boxes = links = 1
    split_by[0], step_of_box[0], box_size[0] = -1, -1, 0
    for clue in range(clues):
        room[clue], shift_of[clue] = table[clue, SIZE], -1
        for column in range(CELLS, CELLS + table[clue, SIZE]):
            cell = table[clue, column]
            box = box_of[cell]
            if split_by[box] != clue:
                split_by[box], split_into[box] = clue, boxes
                split_by[boxes], step_of_box[boxes], box_size[boxes] = -1, -1, 0
                boxes += 1
            box_of[cell] = split_into[box]
            box_size[box] -= 1
            box_size[split_into[box]] += 1
            next_link[links], clue_of[links], first_link[cell] = first_link[cell], clue, links
            links += 1

    steps, checks = np.empty((boxes, 7), np.int64), np.empty((links, 3), np.int64)
    step = check = 0
    taken = mask_for(mines)  # the lowest field counts the mines placed so far
    for seed in range(clues):
        clue, opened = seed, 0
        while room[clue] > 0:
            for column in range(CELLS, CELLS + table[clue, SIZE]):
                box = box_of[table[clue, column]]
                if step_of_box[box] >= 0:
                    continue
                opens, per_mine, freed, clears = 0, 1, 0, 0
                link = first_link[table[clue, column]]
                while link:
                    other, link = clue_of[link], next_link[link]
                    need = 1 if table[other, MINES] == SOME else table[other, MINES]
                    mask = mask_for(need)
                    if shift_of[other] < 0:
                        shift = 0
                        while taken >> shift & mask:
                            shift += 1
                        if mask >> (STATE_BITS - shift):
                            return steps, checks, False
                        taken |= mask << shift
                        opens += need << shift
                        shift_of[other], open_clues[opened] = shift, other
                        opened += 1
                    room[other] -= box_size[box]
                    if room[other] == 0:
                        freed |= mask << shift_of[other]
                    if table[other, MINES] == SOME:
                        clears |= 1 << shift_of[other]
                        continue
                    per_mine -= 1 << shift_of[other]
                    checks[check, SHIFT], checks[check, MASK] = shift_of[other], mask
                    checks[check, ROOM] = room[other]
                    check += 1
                taken ^= freed
                steps[step, BOX_SIZE], steps[step, OPENS] = box_size[box], opens
                steps[step, PER_MINE], steps[step, CHECKS_END] = per_mine, check
                steps[step, ENDS_COMPONENT] = taken == mask_for(mines)
                steps[step, CLEARS], steps[step, LAST_TO_CLEAR] = clears, clears & freed
                step_of_box[box] = step
                step += 1

            # Next comes the clue that is nearest to closing, which keeps few of them open.
            still_open = 0
            for index in range(opened):
                other = open_clues[index]
                if room[other] > 0:
                    open_clues[still_open] = other
                    still_open += 1
                    if room[clue] == 0 or room[other] < room[clue]:
                        clue = other
            opened = still_open

    for cell in range(len(step_of)):
        step_of[cell] = step_of_box[box_of[cell]]
    return steps[:step], checks, True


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
    """Build the nodes and edges in the last five arrays, with each layer scaled to sum to 1.

    Every mine weighs `odds`. Returns the log of what was scaled away: -inf for a contradiction,
    NaN if the arrays are full.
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
            fewest = 1 if state & steps[step, LAST_TO_CLEAR] else 0
            most, cleared = min(size, mines - (state & placed_mask)), state & ~steps[step, CLEARS]
            for check in range(first_check, steps[step, CHECKS_END]):
                need = state >> checks[check, SHIFT] & checks[check, MASK]
                fewest, most = max(fewest, need - checks[check, ROOM]), min(most, need)
            for placed in range(fewest, most + 1):
                reached = cleared + placed * steps[step, PER_MINE] if placed else state
                slot = (reached ^ reached >> 31) * HASH_MIX >> 36 & slot_mask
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
    """Fill `p` with each step's mine probability, from the `worth` of components' last nodes.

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
    """`mine / (mine + safe)`, kept from rounding to 0 or 1."""
    if mine == 0 or safe == 0:
        return 0.0 if mine == 0 else 1.0
    return min(max(mine / (mine + safe), TINY), 1 - _LAST_DIGIT)
