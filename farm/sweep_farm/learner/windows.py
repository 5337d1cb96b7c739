"""What the learner sees of a cell: the windows that it lies in, each packed into one integer.

Besides the board at large, a cell lies in the 3x3 block of each number beside it, and in the joint
blocks of that number and any other that shares a covered cell with it. Cells that touch the same
numbers are interchangeable, so a window holds only how many of them are covered and how many the
learner has marked. That folds every rotation and reflection into one window, and more besides.
Nothing here knows what a number means.
"""

import numpy as np

from sweep_core.game.position import COVERED, EXPLODED, FLAGGED
from sweep_core.solver.kernels.compiler import Bytes, Ints, kernel

# A sight has a row for each cell of the board and of a margin that spares every bounds check.
MARGIN = 3
SHOWN, COVERED_BITS, MARKED_BITS = range(3)  # the bits are those of the cell's 3x3 block
MARKED, OUTSIDE = EXPLODED, EXPLODED + 1

BOARD, BLOCK, PAIR = range(1, 4)  # a key's lowest two bits
MOST_WINDOWS = 1 + 8 + 8 * 24

_BLOCK = [(dx, dy) for dy in (-1, 0, 1) for dx in (-1, 0, 1)]
_STEPS = np.array(_BLOCK)
# For each block that overlaps a given one: where it is, and which bits of the given one it shares.
_OVERLAPS = np.array(
    [
        (x, y, sum(1 << i for i, (dx, dy) in enumerate(_BLOCK) if abs(dx - x) < 2 > abs(dy - y)))
        for y in range(-2, 3)
        for x in range(-2, 3)
        if x or y
    ]
)
_BIT_COUNTS = np.array([bits.bit_count() for bits in range(2**9)])


def blank_sight(width: int, height: int) -> Ints:
    sight = np.zeros(((width + 2 * MARGIN) * (height + 2 * MARGIN), 3), np.int64)
    sight[:, SHOWN] = OUTSIDE
    return sight


@kernel
def place_of(cell: int, width: int) -> int:
    """A cell's row in a sight."""
    return (cell // width + MARGIN) * (width + 2 * MARGIN) + cell % width + MARGIN


@kernel
def look(sight: Ints, view: Bytes, width: int) -> None:
    """Fill `sight` from a player's view, with no marks but the mines that have gone off."""
    stride = width + 2 * MARGIN
    for cell in range(len(view)):
        sight[place_of(cell, width), SHOWN] = COVERED if view[cell] == FLAGGED else view[cell]
    for cell in range(len(view)):
        place, covered, marked = place_of(cell, width), 0, 0
        if 0 < view[cell] < COVERED:
            for bit in range(9):
                shown = sight[place + _STEPS[bit, 0] + _STEPS[bit, 1] * stride, SHOWN]
                covered |= (shown == COVERED) << bit
                marked |= (shown == MARKED) << bit
        sight[place, COVERED_BITS], sight[place, MARKED_BITS] = covered, marked


@kernel
def mark(sight: Ints, cell: int, width: int) -> None:
    place, stride = place_of(cell, width), width + 2 * MARGIN
    sight[place, SHOWN] = MARKED
    for bit in range(9):
        number = place - _STEPS[bit, 0] - _STEPS[bit, 1] * stride
        if sight[number, COVERED_BITS]:
            sight[number, COVERED_BITS] -= 1 << bit
            sight[number, MARKED_BITS] += 1 << bit


@kernel
def read_windows(sight: Ints, cell: int, width: int, keys: Ints) -> int:
    """Write the keys of a covered cell's windows, and return how many there are."""
    place, stride = place_of(cell, width), width + 2 * MARGIN
    keys[0], found = BOARD, 1
    for bit in range(9):
        near = place - _STEPS[bit, 0] - _STEPS[bit, 1] * stride
        covered, marked = sight[near, COVERED_BITS], sight[near, MARKED_BITS]
        if not covered:
            continue
        own = sight[near, SHOWN] << 8 | _tally(covered, marked)
        keys[found] = own << 2 | BLOCK
        found += 1
        for overlap in range(len(_OVERLAPS)):
            shared = _OVERLAPS[overlap, 2]
            far = near + _OVERLAPS[overlap, 0] + _OVERLAPS[overlap, 1] * stride
            is_in_both = shared >> bit & 1
            if not (sight[far, COVERED_BITS] and covered & shared) or (is_in_both and far < near):
                continue
            other = sight[far, SHOWN] << 8 | _tally(
                sight[far, COVERED_BITS], sight[far, MARKED_BITS]
            )
            blocks = other << 12 | own if is_in_both and other < own else own << 12 | other
            between = _tally(covered & shared, marked & shared)
            keys[found] = ((blocks << 8 | between) << 1 | is_in_both) << 2 | PAIR
            found += 1
    return found


@kernel
def _tally(covered_bits: int, marked_bits: int) -> int:
    return _BIT_COUNTS[marked_bits] << 4 | _BIT_COUNTS[covered_bits]  # type: ignore[no-any-return]
