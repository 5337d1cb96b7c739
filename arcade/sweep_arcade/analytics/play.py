"""One side's statistics: its layout, actions, flags and risks, and where on the board they fell."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import ndimage

from sweep_arcade.analytics.figures import distribution, ratio
from sweep_arcade.analytics.risk import TOUCHING
from sweep_arcade.analytics.steps import OPENING, Step
from sweep_arcade.board import Board
from sweep_core.game.layout import Layout
from sweep_core.game.position import FLAGGED

_COMMANDS = ("reveal", "flag", "unflag", "chord")
_IDLE_LIMITS_S = (2, 5, 10)


def summarise(board: Board, steps: Sequence[Step], duration_ms: int) -> dict[str, Any]:
    commands = [step for step in steps if step.action in _COMMANDS]
    active_ms = steps[-1].at_ms if board.game.over else duration_ms
    clear_ms = active_ms if board.game.won else None
    layout = layout_stats(board.layout) if board.layout else None
    return {
        "completion": board.revealed / (board.shape.cells - board.shape.mines),
        "exploded": board.game.lost,
        "active_ms": active_ms,
        "clear_ms": clear_ms,
        "three_bv_per_second": ratio(1000 * layout["three_bv"], clear_ms or 0) if layout else None,
        "actions": _actions(commands, active_ms)
        | {"undos": sum(s.action == "undo" for s in steps)},
        "idle": _idle(commands),
        "flags": _flags(board, commands),
        "risk": _risk([step for step in commands if step.action == "reveal"], commands),
        "layout": layout,
        "heat": _heat(board, steps, commands),
    }


def _actions(commands: Sequence[Step], active_ms: int) -> dict[str, Any]:
    count = Counter(step.action for step in commands)
    unsafe_chords = sum(step.action == "chord" and step.exploded for step in commands)
    return {
        "total": len(commands),
        "reveals": count["reveal"],
        "flags_placed": count["flag"],
        "flags_removed": count["unflag"],
        "safe_chords": count["chord"] - unsafe_chords,
        "unsafe_chords": unsafe_chords,
        "zero_expansions": sum(step.action == "reveal" and step.opened > 1 for step in commands),
        "per_second": ratio(1000 * len(commands), active_ms),
        "safe_cells_per_action": ratio(sum(step.opened for step in commands), len(commands)),
    }


def _idle(commands: Sequence[Step]) -> dict[str, Any]:
    gaps = [later - earlier for earlier, later in pairwise([0, *(s.at_ms for s in commands)])]
    over = {f"over_{limit}s": sum(gap > 1000 * limit for gap in gaps) for limit in _IDLE_LIMITS_S}
    return {"gaps_ms": distribution(gaps), **over}


def _flags(board: Board, commands: Sequence[Step]) -> dict[str, Any]:
    is_mine, mines = board.game.layout.is_mine, board.shape.mines
    final = [is_mine[cell] for cell, shown in enumerate(board.game.view) if shown == FLAGGED]
    placed = [is_mine[step.cells[0]] for step in commands if step.action == "flag"]
    return {
        "final": len(final),
        "correct": sum(final),
        "precision": ratio(sum(final), len(final)),
        "recall": ratio(sum(final), mines),
        "f1": ratio(2 * sum(final), len(final) + mines),
        "placement_precision": ratio(sum(placed), len(placed)),
        "churn": sum(step.action == "unflag" for step in commands),
    }


def _risk(reveals: Sequence[Step], commands: Sequence[Step]) -> dict[str, Any]:
    verdicts = Counter(step.rating.verdict for step in reveals)
    sources = Counter(step.rating.risk_source for step in reveals)
    uncertain = [step for step in reveals if step.rating.verdict == "uncertain"]
    return {
        **{name: verdicts[name] for name in ("proven_safe", "known_mine", "uncertain", "unrated")},
        "uncertain_rate": ratio(len(uncertain), len(reveals)),
        "survival": ratio(sum(not step.exploded for step in uncertain), len(uncertain)),
        "proof_coverage": ratio(sources["proof"], len(reveals)),
        "exact_coverage": ratio(sources["proof"] + sources["exact"], len(reveals)),
        "avoidable_reveals": sum(bool(step.rating.safe_options) for step in uncertain),
        "avoidable_explosions": sum(s.exploded and bool(s.rating.safe_options) for s in commands),
        "regret": distribution([s.rating.regret for s in reveals if s.rating.regret is not None]),
    }


def _heat(board: Board, steps: Sequence[Step], commands: Sequence[Step]) -> dict[str, Any]:
    """Heat maps, each a list by cell, row after row."""
    shape = board.shape

    def counted(these: Sequence[Step]) -> list[int]:
        count = Counter(shape.cell(step.col or 0, step.row or 0) for step in these)
        return [count[cell] for cell in range(shape.cells)]

    first_reveal_ms: list[int | None] = [None] * shape.cells
    for step in reversed(steps):
        if step.action in (OPENING, "reveal", "chord"):
            for cell in step.cells:
                first_reveal_ms[cell] = step.at_ms
    return {
        "commands": counted(commands),
        "first_reveal_ms": first_reveal_ms,
        "flag_placements": counted([step for step in commands if step.action == "flag"]),
        "uncertain_reveals": counted([s for s in commands if s.rating.verdict == "uncertain"]),
    }


def layout_stats(layout: Layout) -> dict[str, Any]:
    """Facts about a layout, however it was played."""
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
