"""A traced board as its player saw it at the check, with the points that it won and lost."""

from functools import cache

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from sweep_farm.tracing.trace import (
    FLAG_MARK,
    MINE_MARK,
    UNANSWERED_MARK,
    UNTOUCHED_MARK,
    BoardTrace,
)
from sweep_lab.display.traces import points_text
from sweep_lab.reports.charts import COLOURS

_HIT, _DIGITS = "#f3f6f9", "123456789"
_PENNANT = Path([(-0.6, -1), (-0.6, 1), (0.8, 0.45), (-0.6, -0.1)])
# The key, the colour and the symbol of each cell that shows no value.
_KINDS: dict[str, tuple[str, str, str | Path]] = {
    FLAG_MARK: ("flag", COLOURS[4], _PENNANT),
    MINE_MARK: ("exploded", "#1c2530", "x"),
    UNTOUCHED_MARK: ("untouched", "#9aa5b1", ""),
    UNANSWERED_MARK: ("hit, with no answer", COLOURS[3], ""),
}
# In points: a cell's side, at most, and the least in which a digit can be read.
_LARGEST_CELL, _LEGIBLE_CELL = 22, 4.5
_CAPTION_POINTS = 20


def draw_final_board(axes: Axes, trace: BoardTrace) -> list[Artist]:
    """Draw the board at the top of `axes`, and return the keys that its legend needs."""
    marks = np.array([list(row) for row in trace.rows])
    height, width = marks.shape
    across, down = (72 * pixels / axes.figure.dpi for pixels in axes.bbox.size)
    side = min(across / width, (down - _CAPTION_POINTS) / height, _LARGEST_CELL)
    colours = np.full((height, width, 3), to_rgb(_HIT))
    for mark, (_, colour, _) in _KINDS.items():
        colours[marks == mark] = to_rgb(colour)
    axes.imshow(colours, interpolation="none", extent=(0, width, height, 0), aspect="auto")
    if side >= _LEGIBLE_CELL:
        _draw_symbols(axes, marks, side)
    axes.plot([0, width, width, 0, 0], [0, 0, height, height, 0], "#9aa5b1", lw=0.6, clip_on=False)
    axes.text(0, height + 6 / side, _points_in_words(trace), va="top", fontsize=9.5)
    axes.set(xlim=(0, across / side), ylim=(down / side, 0))
    axes.set_axis_off()
    return [Patch(color=c, label=key) for mark, (key, c, _) in _KINDS.items() if mark in marks]


def _draw_symbols(axes: Axes, marks: np.ndarray, side: float) -> None:
    """Write in the cells with markers, which draw many times quicker than a text for each."""
    height, width = marks.shape
    axes.hlines(range(1, height), 0, width, "white", lw=side / 16)
    axes.vlines(range(1, width), 0, height, "white", lw=side / 16)
    styles: dict[str, tuple[str | Path, str, float, float]]
    styles = {each: (_glyph(each), "#1c2530", 0.55 * side, 0.0) for each in _DIGITS}
    styles |= {
        mark: (symbol, "white", 0.5 * side, side / 12)
        for mark, (_, _, symbol) in _KINDS.items()
        if symbol
    }
    for mark, (marker, colour, size, edge) in styles.items():
        ys, xs = np.nonzero(marks == mark)
        if len(xs):
            axes.plot(xs + 0.5, ys + 0.5, ls="", marker=marker, color=colour, ms=size, mew=edge)


@cache
def _glyph(digit: str) -> Path:
    outline = TextPath((0, 0), digit)
    x, y = outline.get_extents().get_points().mean(0)
    return outline.transformed(Affine2D().translate(-x, -y))


def _points_in_words(trace: BoardTrace) -> str:
    perfect = "; perfect" * trace.perfect
    return f"Won {points_text(trace.won)}, lost {points_text(trace.lost)}{perfect}"
