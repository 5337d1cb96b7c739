"""`sweepfarm solve`"""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from sweep_core.errors import ExitCode, InputError
from sweep_core.game.geometry import Cell
from sweep_core.game.position import EXPLODED, FLAGGED, Position
from sweep_lab.cli.options import TypedPath, json_option, picture_option
from sweep_lab.reports.pictures import save_picture

if TYPE_CHECKING:
    from sweep_core.solver import Analysis, ImpossiblePositionError

_FLAGS_AS_MINES = bytes.maketrans(bytes([FLAGGED]), bytes([EXPLODED]))


@click.command()
@click.argument("file", type=TypedPath(allow_dash=True))
@click.option("--mines", type=click.IntRange(0), help="The total, if the file does not give it.")
@click.option("--trust-flags", is_flag=True, help="Take flags for mines, not for covered cells.")
@click.option(
    "--solver",
    type=click.Choice(["auto", "cpsat"], case_sensitive=False),
    default="auto",
    help="What proves cells safe or mines: the cheapest engine that can, or CP-SAT.",
)
@picture_option
@json_option
def command(
    file: Path,
    mines: int | None,
    trust_flags: bool,
    solver: Literal["auto", "cpsat"],
    picture: Path | None,
    as_json: bool,
) -> ExitCode:
    """Show each cell's risk and the best move.

    FILE is a .mine file, a .jsonl file of positions, or a typed grid of 0 to 8, # for covered and
    F for a flag, under a line such as 9x9x10. With -, it is read from standard input.
    """
    from sweep_lab.classic.files import read_positions

    positions = read_positions(file, mines)
    if picture and len(positions) > 1:
        raise InputError(f"--picture draws one position, and {file} has {len(positions)}")

    from sweep_core.solver import ImpossiblePositionError, analyse

    outcome = ExitCode.DONE
    for number, position in enumerate(positions, 1):
        name = f"{file}, position {number}" if len(positions) > 1 else str(file)
        if trust_flags:
            position = replace(position, cells=position.cells.translate(_FLAGS_AS_MINES))
        try:
            analysis = analyse(position, solver)
        except ImpossiblePositionError as error:
            click.echo(f"Error: {name}: {error}", err=True)
            if as_json:  # keeps the lines of the output in step with the positions
                click.echo(json.dumps(_conflict_record(position, error)))
            outcome = error.exit_code
            continue
        best = _best_move(position, analysis)
        if as_json:
            click.echo(json.dumps(_record(position, analysis, best)))
        else:
            _show(name, position, analysis, best)
        if picture:
            from sweep_lab.classic.pictures import draw_board

            save_picture(partial(draw_board, position, analysis, best), picture)
    return outcome


def _best_move(position: Position, analysis: "Analysis") -> Cell | None:
    from sweep_core.solver import policy_named

    if analysis.safe:
        return analysis.safe[0]
    if analysis.exact:
        return next(iter(policy_named("best").choose(position).reveal), None)
    return int((analysis.p + (analysis.p == 0)).argmin())


def _record(position: Position, analysis: "Analysis", best: Cell | None) -> dict[str, Any]:
    shape = position.shape
    return {
        "board": str(shape),
        "p": analysis.p.reshape(shape.height, shape.width).tolist(),
        "exact": analysis.exact,
        "best": None if best is None else shape.xy(best),
        "risk": None if best is None else analysis.p[best],
        "safe": [shape.xy(cell) for cell in analysis.safe],
        "mines": [shape.xy(cell) for cell in analysis.mines],
    }


def _conflict_record(position: Position, error: "ImpossiblePositionError") -> dict[str, Any]:
    return {
        "board": str(position.shape),
        "error": str(error),
        "conflict": [position.shape.xy(cell) for cell in error.numbers],
        "with_total": error.with_total,
    }


def _show(name: str, position: Position, analysis: "Analysis", best: Cell | None) -> None:
    from rich.console import Console

    from sweep_lab.classic.text import LEGEND, advice, board_lines

    out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    risks = "exact risks" if analysis.exact else "too tangled to count, so risks are ESTIMATES"
    proven = f"proven safe: {len(analysis.safe)}, proven mines: {len(analysis.mines)}"
    out.print(f"{name}: {position.shape}, {risks}; {proven}", style="bold")
    for line in board_lines(position, analysis, best, out.width if out.is_terminal else 2000):
        out.print(line)
    out.print(f"\n{LEGEND}", style="dim")
    out.print(advice(position, analysis, best), end="\n\n")
