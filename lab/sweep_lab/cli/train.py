"""`sweepfarm train`"""

import json
from pathlib import Path
from typing import Any

import click

from sweep_core.errors import ExitCode
from sweep_core.game.geometry import Shape
from sweep_lab.cli.options import (
    BOARD,
    DURATION,
    WORKERS,
    TypedPath,
    json_option,
    ray_address_option,
)


@click.command()
@click.option("--board", type=BOARD, help="A name, or WxH/M.  [default: the file's, or beginner]")
@click.option(
    "--out",
    type=TypedPath(dir_okay=False),
    default="learned.policy",
    help="The policy file. If it exists, its training goes on.",
)
@click.option("--duration", type=DURATION, default="2m", help="How long to train this time.")
@click.option("--workers", type=WORKERS, help="Ray workers, of one CPU each.  [default: all CPUs]")
@ray_address_option
@json_option
def command(
    board: Shape | None,
    out: Path,
    duration: float,
    workers: int | None,
    ray_address: str | None,
    as_json: bool,
) -> ExitCode:
    """Teach a player the classic game from rewards alone.

    Ctrl-C keeps what was learned. `bench --policy FILE` and `hunter play --policy FILE` play it.
    """
    from sweep_lab.learner.training import train

    result = train(out, board, duration, workers, ray_address)
    click.echo(json.dumps(result) if as_json else _describe(result))
    return ExitCode.INTERRUPTED if result["interrupted"] else ExitCode.DONE


def _describe(result: dict[str, Any]) -> str:
    lines = [
        f"Learned {result['windows']:,} windows from {result['total_games']:,} games on "
        f"{result['board']}, in {result['total_duration_s']:,.0f} s of training."
    ]
    if result["test_games"]:
        low, high = result["interval"]
        lines.append(
            f"Won {result['win_rate']:.1%} of {result['test_games']:,} fresh games "
            f"(95% interval {low:.1%} to {high:.1%})."
        )
    return "\n".join([*lines, f"Policy: {result['policy']}", f"Chart:  {result['chart']}"])
