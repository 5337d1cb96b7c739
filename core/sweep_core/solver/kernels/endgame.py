"""Perfect play where few layouts are left: list them, and search for the moves that win most.

A layout is a bit mask over a short list of cells.
"""

import numpy as np
from numpy.typing import NDArray

from sweep_core.solver.kernels.compiler import Bytes, Ints, kernel
from sweep_core.solver.kernels.sweep import HASH_MIX
from sweep_core.solver.kernels.table import CELLS, MINES, SIZE, write_neighbours

MAX_CELLS = 62

# What a cell shows in a layout is one bit: that of its number, or this one for a mine.
_MINE_BIT = 9
# A line of notes for each depth of the search: by cell, the layouts in which it is safe and what
# it can show; then where each outcome's layouts end.
_SAFE_IN, _SHOWS, _GROUP_END = 0, 64, 128
# The search's running state.
_WORK_LEFT, _BEST_CELL = range(2)


@kernel
def count_bits(bits: int) -> int:
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count


@kernel
def mask_of(row: Ints, cells: Ints) -> int:
    """Which of `cells` a table's row names."""
    mask = 0
    for column in range(CELLS, CELLS + row[SIZE]):
        for bit in range(len(cells)):
            if cells[bit] == row[column]:
                mask |= 1 << bit
    return mask


@kernel
def list_layouts(table: Ints, cells: Ints, mines: int, budget: int, layouts: Ints) -> bool:
    """Fills `layouts`, which has room for exactly those that there are. False past the budget."""
    masks = np.empty(len(table), np.int64)
    for clue in range(len(table)):
        masks[clue] = mask_of(table[clue], cells)
    pending = np.empty((len(cells) + 2, 2), np.int64)
    pending[0, 0] = pending[0, 1] = found = 0
    waiting = 1
    for _ in range(budget):
        if not waiting or found == len(layouts):
            break
        waiting -= 1
        partial, decided = pending[waiting, 0], pending[waiting, 1]
        if decided == len(cells):
            layouts[found] = partial
            found += 1
            continue
        for mine in range(2):
            layout, to_come = partial | mine << decided, len(cells) - decided - 1
            fits = mines - to_come <= count_bits(layout) <= mines
            for clue in range(len(table)):
                if fits and masks[clue] >> decided & 1:
                    need = table[clue, MINES] - count_bits(layout & masks[clue])
                    fits = 0 <= need <= count_bits(masks[clue] >> decided + 1)
            if fits:
                pending[waiting, 0], pending[waiting, 1] = layout, decided + 1
                waiting += 1
    return found == len(layouts)


@kernel
def search(layouts: Ints, cells: Ints, known: Bytes, width: int, budget: int) -> tuple[int, int]:
    """Search the game tree for the best cell and the layouts it wins; (-1, 0) past the budget."""
    shows = np.empty((len(layouts), len(cells)), np.int16)
    row = np.empty(CELLS + 8, np.int64)
    for bit in range(len(cells)):
        write_neighbours(row, cells[bit], width, known)
        around = mask_of(row, cells)
        for index in range(len(layouts)):
            shown = _MINE_BIT if layouts[index] >> bit & 1 else count_bits(layouts[index] & around)
            shows[index, bit] = 1 << shown

    members = np.empty(len(layouts) * (len(cells) + 2), np.int64)
    for index in range(len(layouts)):
        members[index] = index
    size = 256
    while size < min(32 * len(layouts), budget // 4):
        size *= 2
    memo = np.empty((size, 2), np.int64)
    for slot in range(size):
        memo[slot, 0] = 0
    notes, state = np.empty((len(cells) + 2, _GROUP_END + 16), np.int64), np.empty(2, np.int64)
    state[_WORK_LEFT], state[_BEST_CELL] = budget, 0
    zero = state[_BEST_CELL]  # for a literal, Numba would compile the recursion once more
    wins = _wins(shows, members, memo, notes, state, zero, len(layouts), len(layouts), zero, zero)
    return (cells[state[_BEST_CELL]], wins) if state[_WORK_LEFT] > 0 else (-1, 0)


@kernel
def _wins(
    shows: NDArray[np.int16],
    members: Ints,
    memo: Ints,
    notes: Ints,
    state: Ints,
    start: int,
    end: int,
    free: int,
    depth: int,
    to_beat: int,
) -> int:
    """How many of the layouts `members[start:end]` can be won, if that is more than `to_beat`.

    Otherwise a bound between the two. `members` is unused from `free` on.
    """
    count, key = end - start, 0
    if count <= max(to_beat, 1) or state[_WORK_LEFT] <= 0:
        return count
    for index in range(start, end):
        key = (key ^ key >> 29) * HASH_MIX + members[index] + 1  # members stay in order
    slot = key * HASH_MIX >> 32 & len(memo) - 1
    if memo[slot, 0] == key and (memo[slot, 1] > 0 or -memo[slot, 1] <= to_beat):
        return int(abs(memo[slot, 1]))  # a bound is stored as a negative

    state[_WORK_LEFT] -= count + 8
    line, cells = notes[depth], shows.shape[1]
    for cell in range(cells):
        line[_SAFE_IN + cell], line[_SHOWS + cell] = count, 0
    for index in range(start, end):
        shown = shows[members[index]]
        for cell in range(cells):
            line[_SAFE_IN + cell] -= shown[cell] >> _MINE_BIT
            line[_SHOWS + cell] |= shown[cell]
    safest = 0
    for cell in range(cells):
        safest = cell if line[_SAFE_IN + cell] > line[_SAFE_IN + safest] else safest
    for cell in range(cells):
        numbers = line[_SHOWS + cell] & (1 << _MINE_BIT) - 1
        if not numbers & numbers - 1:
            line[_SAFE_IN + cell] = 0  # dead: it would reveal nothing, so it can wait

    # With nothing to learn, play wins the one layout it bets on.
    best, best_cell = 1, safest
    while True:
        cell = 0
        for other in range(cells):
            cell = other if line[_SAFE_IN + other] > line[_SAFE_IN + cell] else cell
        bound = survivors = line[_SAFE_IN + cell]
        if bound <= max(best, to_beat):
            best = max(best, bound)
            break
        line[_SAFE_IN + cell] = 0

        top = free
        for number in range(_MINE_BIT):
            if line[_SHOWS + cell] >> number & 1:
                for index in range(start, end):
                    members[top] = members[index]
                    top += shows[members[index], cell] >> number & 1
            line[_GROUP_END + number] = top
        first = free
        for number in range(_MINE_BIT):
            last = line[_GROUP_END + number]
            if last - first > 1 and bound > max(best, to_beat):
                bound -= last - first
                needed = max(best, to_beat) - bound
                bound += _wins(
                    shows, members, memo, notes, state, first, last, top, depth + 1, needed
                )
            first = last
        if bound > best:
            best, best_cell = bound, cell
        if survivors == count:
            break  # a safe cell costs nothing, so no other move can be better

    state[_BEST_CELL] = best_cell  # the root is the last to write
    memo[slot, 0], memo[slot, 1] = key, best if best > to_beat else -best
    return best
