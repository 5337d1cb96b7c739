"""Boards and win rates, drawn for a terminal. They read the same without colour."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.table import Table
from rich.text import Text

from sweep_core.game.geometry import Cell
from sweep_core.game.position import COVERED, EXPLODED, FLAGGED, Position
from sweep_core.solver import Analysis

LEGEND = "> best move   ok safe   * mine   12% risk   F your flag, taken for a covered cell"

_CELL_WIDTH = 4
_BAR_WIDTH = 10


def percent(p: float) -> str:
    """Two digits and a sign, which never round a doubt into a certainty."""
    return "<1%" if p < 0.005 else f"{min(p, 0.99):.0%}"


def board_lines(
    position: Position, analysis: Analysis, best: Cell | None, columns: int
) -> Iterator[Text]:
    """The board under its x and beside its y, in several bands if it is wider than `columns`."""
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


def win_rate_table(summary: Mapping[str, Any]) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("policy", overflow="fold")
    for heading in ("wins", "win rate", "95% interval", "CPU ms/game"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column()
    for row in summary["policies"]:
        low, high = row["interval"]
        table.add_row(
            row["policy"],
            f"{row['wins']:,}",
            f"{row['win_rate']:.2%}",
            f"{low:.2%} to {high:.2%}",
            f"{row['cpu_ms_per_game']:,.2f}",
            Text("#" * round(_BAR_WIDTH * row["win_rate"]), "cyan"),
        )
    return table


def difference_line(pair: Mapping[str, Any]) -> str:
    low, high = (100 * bound for bound in pair["interval"])
    verdict = "too close to call" if low <= 0 <= high else "better" if low > 0 else "worse"
    return (
        f"{pair['policy']} against {pair['against']}: {100 * pair['difference']:+.2f} points "
        f"({low:+.2f} to {high:+.2f}), {verdict}"
    )
