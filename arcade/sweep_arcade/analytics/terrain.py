"""Facts about a layout, however it was played."""

from typing import Any

import numpy as np
from scipy import ndimage

from sweep_core.game.layout import Layout

TOUCHING = np.ones((3, 3), bool)


def layout_stats(layout: Layout) -> dict[str, Any]:
    grid = layout.shape.height, layout.shape.width
    mines = np.frombuffer(layout.is_mine, bool).reshape(grid)
    values = np.frombuffer(layout.values, np.uint8).reshape(grid)
    zeros = values == 0
    regions, openings = ndimage.label(zeros, TOUCHING)
    lone_numbers = ~mines & ~ndimage.binary_dilation(zeros, TOUCHING)
    # A margin of one cell leaves each region room for the numbers around it.
    opening_sizes = [
        int(ndimage.binary_dilation(regions[box] == label, TOUCHING).sum())
        for label, box in enumerate(map(_with_margin, ndimage.find_objects(regions)), 1)
    ]
    corners = {(row, col) for row in (0, grid[0] - 1) for col in (0, grid[1] - 1)}
    return {
        "three_bv": int(openings + lone_numbers.sum()),
        "opening_sizes": sorted(opening_sizes, reverse=True),
        "numbers": np.bincount(values[~mines], minlength=9).tolist(),
        "edge_mines": int(mines.sum() - mines[1:-1, 1:-1].sum()),
        "corner_mines": sum(int(mines[corner]) for corner in corners),
        "mine_cells": [divmod(mine, grid[1]) for mine in layout.mines],
    }


def _with_margin(box: tuple[slice, ...]) -> tuple[slice, ...]:
    return tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in box)
