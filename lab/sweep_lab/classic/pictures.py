"""A board's risks as a chart."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from sweep_core.game.geometry import Cell
from sweep_core.game.position import COVERED, Position
from sweep_core.solver import Analysis
from sweep_lab.classic.text import advice, percent
from sweep_lab.reports.charts import COLOURS, chart

# On a longer side, a cell is too small to write in.
_LABELLED_SIDE = 40


def draw_board(position: Position, analysis: Analysis, best: Cell | None) -> Figure:
    shape = position.shape
    cell_inches = min(6.5 / shape.width, 7 / shape.height, 0.5)
    figure, axes = chart(
        advice(position, analysis, best), "x", "y", max(cell_inches * shape.height + 1, 2.5)
    )
    revealed = np.frombuffer(position.cells, np.uint8) < COVERED
    risks = np.where(revealed, np.nan, analysis.p).reshape(shape.height, shape.width)
    image = axes.imshow(risks, cmap="YlOrRd", vmin=0, vmax=1, interpolation="nearest")
    label = "chance of a mine" if analysis.exact else "estimated chance of a mine"
    figure.colorbar(image, label=label, format=PercentFormatter(1), shrink=0.8)
    axes.grid(visible=False)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if max(shape.width, shape.height) <= _LABELLED_SIDE:
        for cell, p in enumerate(analysis.p):
            if revealed[cell]:
                text, colour, size = str(position.cells[cell] or ""), "#555555", 36
            else:
                text = {0: "ok", 1: "*"}.get(p) or percent(p)
                colour, size = "white" if p > 0.6 else "black", 26
            style = {"color": colour, "size": size * cell_inches, "ha": "center", "va": "center"}
            axes.text(*shape.xy(cell), text, style)
    if best is not None:
        x, y = shape.xy(best)
        axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, ec=COLOURS[0], lw=2.5))
    return figure
