"""A cell's features: the windows that it lies in, each packed into one integer.

Besides the board at large, a cell lies in the 3x3 block of each number beside it, and in the joint
blocks of that number and any other that shares a covered cell with it. Cells that touch the same
numbers are interchangeable, so a window holds only how many of them are covered and how many the
learner has marked. That folds every rotation and reflection into one window, and more besides.
Nothing here knows what a number means.
"""

import numpy as np

from sweep_core.game.position import COVERED, EXPLODED, FLAGGED
from sweep_core.solver.kernels.compiler import Bytes, Ints, kernel

# A padded board has a row for each of its cells and for a margin that spares every bounds check.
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


def padded_board(width: int, height: int) -> Ints:
    padded = np.zeros(((width + 2 * MARGIN) * (height + 2 * MARGIN), 3), np.int64)
    padded[:, SHOWN] = OUTSIDE
    return padded


@kernel
def place_of(cell: int, width: int) -> int:
    """A cell's row in a padded board."""
    return (cell // width + MARGIN) * (width + 2 * MARGIN) + cell % width + MARGIN


@kernel
def load_view(padded: Ints, view: Bytes, width: int) -> None:
    """Fill `padded` from a player's view, with no marks but the mines that have gone off."""
    stride = width + 2 * MARGIN
    for cell in range(len(view)):
        padded[place_of(cell, width), SHOWN] = COVERED if view[cell] == FLAGGED else view[cell]
    for cell in range(len(view)):
        place, covered, marked = place_of(cell, width), 0, 0
        if 0 < view[cell] < COVERED:
            for bit in range(9):
                shown = padded[place + _STEPS[bit, 0] + _STEPS[bit, 1] * stride, SHOWN]
                covered |= (shown == COVERED) << bit
                marked |= (shown == MARKED) << bit
        padded[place, COVERED_BITS], padded[place, MARKED_BITS] = covered, marked


@kernel
def mark(padded: Ints, cell: int, width: int) -> None:
    place, stride = place_of(cell, width), width + 2 * MARGIN
    padded[place, SHOWN] = MARKED
    for bit in range(9):
        number = place - _STEPS[bit, 0] - _STEPS[bit, 1] * stride
        if padded[number, COVERED_BITS]:
            padded[number, COVERED_BITS] -= 1 << bit
            padded[number, MARKED_BITS] += 1 << bit


@kernel
def read_windows(padded: Ints, cell: int, width: int, keys: Ints) -> int:
    """Write the keys of a covered cell's windows, and return how many there are."""
    place, stride = place_of(cell, width), width + 2 * MARGIN
    keys[0], found = BOARD, 1
    for bit in range(9):
        near = place - _STEPS[bit, 0] - _STEPS[bit, 1] * stride
        covered, marked = padded[near, COVERED_BITS], padded[near, MARKED_BITS]
        if not covered:
            continue
        own = padded[near, SHOWN] << 8 | _counts(covered, marked)
        keys[found] = own << 2 | BLOCK
        found += 1
        for overlap in range(len(_OVERLAPS)):
            shared = _OVERLAPS[overlap, 2]
            far = near + _OVERLAPS[overlap, 0] + _OVERLAPS[overlap, 1] * stride
            is_in_both = shared >> bit & 1
            if not (padded[far, COVERED_BITS] and covered & shared) or (is_in_both and far < near):
                continue
            other = padded[far, SHOWN] << 8 | _counts(
                padded[far, COVERED_BITS], padded[far, MARKED_BITS]
            )
            blocks = other << 12 | own if is_in_both and other < own else own << 12 | other
            between = _counts(covered & shared, marked & shared)
            keys[found] = ((blocks << 8 | between) << 1 | is_in_both) << 2 | PAIR
            found += 1
    return found


@kernel
def _counts(covered_bits: int, marked_bits: int) -> int:
    return _BIT_COUNTS[marked_bits] << 4 | _BIT_COUNTS[covered_bits]  # type: ignore[no-any-return]
