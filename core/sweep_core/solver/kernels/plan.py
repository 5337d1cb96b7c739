"""The order in which a sweep visits the cells that clues mention.

Cells in exactly the same clues are interchangeable: they form a box, and a step of the sweep
decides how many mines one box holds. A clue is open from its first box to its last. While it is
open it has a bit field in the sweep's state, holding the mines that it still needs.
"""

import numpy as np

from sweep_core.solver.kernels.compiler import Ints, kernel
from sweep_core.solver.kernels.table import CELLS, MINES, SIZE

# A step: the size of its box, what it adds to a state by opening clues, what each mine in the box
# adds, the end of its checks, and whether it ends a component (a set of clues linked by cells).
BOX_SIZE, OPENS, PER_MINE, CHECKS_END, ENDS_COMPONENT = range(5)
# A check, one for each clue of a step's box: where its field is, and its cells yet to come.
SHIFT, MASK, ROOM = range(3)

STATE_BITS = 63


@kernel
def mask_for(value: int) -> int:
    """The narrowest run of low bits that holds `value`."""
    mask = 1
    while mask < value:
        mask = 2 * mask + 1
    return mask


@kernel
def plan_sweep(table: Ints, mines: int, step_of: Ints) -> tuple[Ints, Ints, bool]:
    """The steps, their checks, and whether the open clues always fit in a state.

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

    steps, checks = np.empty((boxes, 5), np.int64), np.empty((links, 3), np.int64)
    step = check = 0
    taken = mask_for(mines)  # the lowest field counts the mines placed so far
    for seed in range(clues):
        clue, opened = seed, 0
        while room[clue] > 0:
            for column in range(CELLS, CELLS + table[clue, SIZE]):
                box = box_of[table[clue, column]]
                if step_of_box[box] >= 0:
                    continue
                opens, per_mine, freed = 0, 1, 0
                link = first_link[table[clue, column]]
                while link:
                    other, link = clue_of[link], next_link[link]
                    mask = mask_for(table[other, MINES])
                    if shift_of[other] < 0:
                        shift = 0
                        while taken >> shift & mask:
                            shift += 1
                        if mask >> (STATE_BITS - shift):
                            return steps, checks, False
                        taken |= mask << shift
                        opens += table[other, MINES] << shift
                        shift_of[other], open_clues[opened] = shift, other
                        opened += 1
                    room[other] -= box_size[box]
                    per_mine -= 1 << shift_of[other]
                    if room[other] == 0:
                        freed |= mask << shift_of[other]
                    checks[check, SHIFT], checks[check, MASK] = shift_of[other], mask
                    checks[check, ROOM] = room[other]
                    check += 1
                taken ^= freed
                steps[step, BOX_SIZE], steps[step, OPENS] = box_size[box], opens
                steps[step, PER_MINE], steps[step, CHECKS_END] = per_mine, check
                steps[step, ENDS_COMPONENT] = taken == mask_for(mines)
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
