"""`sweepfarm bench`"""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sweep_core.errors import ExitCode, InputError
from sweep_core.game.geometry import EXPERT, Shape
from sweep_core.game.layout import FirstClick
from sweep_core.solver import POLICY_NAMES, Policy
from sweep_lab.classic.options import picture_option
from sweep_lab.cli.options import BOARD, WORKERS, TypedPath, json_option, ray_address_option
from sweep_lab.display.wording import counted

if TYPE_CHECKING:
    from sweep_farm.classic.games import Dealer
    from sweep_farm.classic.scores import Scores

# Fewer cells than this, over all games and policies, are played in the time Ray takes to start.
_WORTH_RAY = 600_000


@click.command()
@click.option("--board", type=BOARD, help="A name, or WxH/M.  [default: expert]")
@click.option(
    "--layout",
    "layout_file",
    type=TypedPath(),
    help="Play this .mbf layout instead, from a random first cell in each game.",
)
@click.option("--games", type=click.IntRange(1), default=1000, help="Games for each policy.")
@click.option(
    "--first-click",
    type=click.Choice([rule.value for rule in FirstClick], case_sensitive=False),
    default=FirstClick.SAFE.value,
    help="What the first click is promised: nothing, no mine, or no mine around it either.",
)
@click.option(
    "--policy",
    "specs",
    multiple=True,
    default=["best"],
    metavar="POLICY",
    help=f"{', '.join(POLICY_NAMES)}, or a file from `train`. Repeat it to compare.",
)
@click.option("--seed", type=int, default=0, help="The same seed deals the same games.")
@click.option("--workers", type=WORKERS, help="Ray workers, of one CPU each.  [default: all CPUs]")
@ray_address_option
@picture_option
@json_option
def command(
    board: Shape | None,
    layout_file: Path | None,
    games: int,
    first_click: str,
    specs: tuple[str, ...],
    seed: int,
    workers: int | None,
    ray_address: str | None,
    picture: Path | None,
    as_json: bool,
) -> ExitCode:
    """Measure win rates at the classic game.

    Every policy plays the same games, so their differences are measured game by game.
    """
    from sweep_farm.classic import load_policy
    from sweep_farm.classic.games import Dealer
    from sweep_lab.classic.files import read_layout

    layout = read_layout(layout_file) if layout_file else None
    if layout and board not in (None, layout.shape):
        raise InputError(f"{layout_file} is a {layout.shape} board, not {board}")
    dealer = Dealer(
        layout.shape if layout else board or EXPERT, FirstClick(first_click), seed, layout
    )
    names = list(dict.fromkeys(specs))
    policies = [load_policy(name) for name in names]
    for policy in policies:
        dealer.deal(0, policy)  # refuses a board that cannot be dealt before anything starts

    scores = _play(dealer, policies, games, workers, ray_address)
    if not scores.games:
        return ExitCode.INTERRUPTED
    summary = {
        "board": str(dealer.shape),
        "layout": layout_file and str(layout_file),
        "first_click": first_click,
        "seed": seed,
        "interrupted": scores.games < games,
        **scores.summary(names),
    }
    played = counted(scores.games, "game")
    title = f"{layout_file or dealer.shape}, first click {first_click}: {played}"
    if as_json:
        click.echo(json.dumps(summary))
    else:
        _show(title, summary)
    if picture:
        from sweep_lab.classic.pictures import draw_win_rates

        draw_win_rates(picture, title, summary)
    return ExitCode.INTERRUPTED if summary["interrupted"] else ExitCode.DONE


def _play(
    dealer: "Dealer",
    policies: Sequence[Policy],
    games: int,
    workers: int | None,
    ray_address: str | None,
) -> "Scores":
    from sweep_farm.classic import warm_up_for
    from sweep_farm.classic.batches import effort, play_here, play_on_ray
    from sweep_farm.classic.scores import Scores
    from sweep_lab.display.progress import progress
    from sweep_lab.runtime.interrupts import stop_requests
    from sweep_lab.runtime.ray_session import ray_session

    if not ray_address:
        warm_up_for(policies)  # here the notice is seen, and the workers find the cache filled
    cells = games * len(policies) * effort(dealer.shape)
    on_ray = ray_address or workers or (games > 1 and cells > _WORTH_RAY)
    scores = Scores(len(policies))
    with (
        ray_session(ray_address, workers) if on_ray else nullcontext(),
        stop_requests() as stop,
        progress("Playing", games) as report,
    ):
        job = dealer, policies, games, lambda: bool(stop)
        for batch in play_on_ray(*job, workers) if on_ray else play_here(*job):
            scores.add(batch)
            won = (
                f"{scores.wins(0) / scores.games:.2%} won" if scores.games else "no game has ended"
            )
            report(scores.games, won)
            if stop.urgent:
                break
    return scores


def _show(title: str, summary: dict[str, Any]) -> None:
    from rich.console import Console

    from sweep_lab.classic.text import difference_line, win_rate_table

    out = Console(markup=False, highlight=False, emoji=False)
    out.print(title + (", then interrupted" if summary["interrupted"] else ""), style="bold")
    out.print(win_rate_table(summary))
    for pair in summary["differences"]:
        out.print(difference_line(pair), soft_wrap=True)
