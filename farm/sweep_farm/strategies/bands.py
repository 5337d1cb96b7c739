"""Derives clues from a board whose every value is known, by adding and subtracting whole rows.

Along a line of cells, the values at 1, 4, 7... add up to the mines before cell 3, 6, 9..., and
those at 0, 3, 6... to the mines before cell 2, 5, 8... Counting from the far end gives the rest,
unless the line's length is 2 mod 3; then some cells come only in pairs. Neither propagation nor
CP-SAT finds these long sums on a large, dense board.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sweep_core.game.geometry import Shape
from sweep_core.solver.clues import Clue

Sums = NDArray[np.int64]
Spans = list[range]


def band_clues(shape: Shape, values: list[int]) -> Iterator[Clue]:
    """Yield the mine counts of the smallest rectangles that the values of all cells determine."""
    grid = np.array(values, dtype=np.int64).reshape(shape.height, shape.width)
    row_bands, by_rows = _deconvolve(grid)
    column_bands, by_columns = _deconvolve(grid.T)
    yield from _clues(shape, row_bands, column_bands, _deconvolve(by_rows.T)[1].T)
    if len(column_bands) < shape.width:
        yield from _clues(shape, row_bands, _windows(shape.width), by_rows)
    if len(row_bands) < shape.height:
        yield from _clues(shape, _windows(shape.height), column_bands, by_columns.T)


def _deconvolve(window_sums: Sums) -> tuple[Spans, Sums]:
    """Recover the sums of bands of one or two rows from each row's sum with its neighbours."""
    length = len(window_sums)
    before = {0: np.zeros_like(window_sums[0])}
    for row in range(length):
        if (start := max(row - 1, 0)) in before:
            before.setdefault(min(row + 2, length), before[start] + window_sums[row])
    for row in reversed(range(length)):
        if (stop := min(row + 2, length)) in before:
            before.setdefault(max(row - 1, 0), before[stop] - window_sums[row])
    bands = [range(start, stop) for start, stop in pairwise(sorted(before))]
    return bands, np.array([before[band.stop] - before[band.start] for band in bands])


def _windows(length: int) -> Spans:
    return [range(max(middle - 1, 0), min(middle + 2, length)) for middle in range(length)]


def _clues(shape: Shape, rows: Spans, columns: Spans, sums: Sums) -> Iterator[Clue]:
    for ys, line in zip(rows, sums.tolist(), strict=True):
        for xs, mines in zip(columns, line, strict=True):
            yield Clue(tuple(y * shape.width + x for y in ys for x in xs), mines)
