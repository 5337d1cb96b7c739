"""A board with its risks, drawn for a terminal. It reads the same without colour."""

from collections.abc import Iterator

from rich.text import Text

from sweep_core.game.geometry import Cell
from sweep_core.game.position import COVERED, EXPLODED, FLAGGED, Position
from sweep_core.solver import Analysis

LEGEND = "> best move   ok safe   * mine   12% risk   F your flag, taken for a covered cell"

_CELL_WIDTH = 4


def percent(p: float) -> str:
    """Format a risk in two digits and a sign, never rounding a doubt into a certainty."""
    return "<1%" if p < 0.005 else f"{min(p, 0.99):.0%}"


def board_lines(
    position: Position, analysis: Analysis, best: Cell | None, columns: int
) -> Iterator[Text]:
    """Draw the board with its coordinates, in several bands if it is wider than `columns`."""
    shape, risks = position.shape, analysis.p.tolist()
    band = max(columns // _CELL_WIDTH - 1, 1)
    for left in range(0, shape.width, band):
        xs = range(left, min(left + band, shape.width))
        yield Text()
        yield Text("y\\x " + "".join(f"{x:>{_CELL_WIDTH}}" for x in xs), "dim")
        for y in range(shape.height):
            cells = range(shape.cell(xs[0], y), shape.cell(xs[-1], y) + 1)
            drawn = (_cell(position.cells[cell], risks[cell], cell == best) for cell in cells)
            yield Text.assemble((f"{y:>3} ", "dim"), *drawn)


def _cell(shown: int, p: float, is_best: bool) -> tuple[str, str]:
    if shown < COVERED:
        label, style = str(shown or "."), ""
    elif p in (0, 1):
        label, style = ("*", "bold red") if p else ("ok", "bold green")
    else:
        label, style = percent(p), "cyan" if p < 0.25 else "yellow" if p < 0.5 else "red"
    if is_best:
        label, style = f">{label}", f"{style} reverse"
    elif shown == FLAGGED:
        label = f"F{label}"
    return f"{label:>{_CELL_WIDTH}}", "red reverse" if shown == EXPLODED else style


def advice(position: Position, analysis: Analysis, best: Cell | None) -> str:
    if best is None:
        return "No move is left: every covered cell is a mine."
    place = position.shape.xy(best)
    if analysis.safe:
        return f"Best move: {place}, which is safe."
    about = "a" if analysis.exact else "an estimated"
    risk = "over 99.9" if (p := analysis.p[best]) > 0.999 else f"{100 * p:.3g}"
    return f"Best move: {place}, a guess with {about} risk of {risk}%."
