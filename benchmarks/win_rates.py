"""Win rates and CPU of `best` at the classic game.

The targets for win rates are for 100,000 games or more. The policy's costs were fitted on other
games than these. To judge a change game by game, `--save` before it and compare `--against` after.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from time import process_time

import click
import numpy as np

from benchmarks.figures import show
from sweep_core.cores import local_cores
from sweep_core.game.geometry import NAMED_SHAPES
from sweep_core.solver import policy_named, warm_up
from sweep_core.stats.intervals import wilson_interval
from sweep_farm.classic.games import Dealer, play
from sweep_farm.classic.scores import paired_interval

TARGETS = {"beginner": 91.6, "intermediate": 78.2, "expert": 41.0}
EXPERT_GOAL, EXPERT_MS = 41.5, 8
GAMES_TO_JUDGE, GAMES_A_BATCH = 100_000, 500


def play_games(dealer, numbers):
    """Whether each game was won, and the CPU seconds of them all."""
    policy, started = policy_named("best"), process_time()
    wins = [play(policy, *dealer.deal(number, policy))[0] for number in numbers]
    return wins, process_time() - started


def measure(board, games, seed):
    batches = [range(games)[at : at + GAMES_A_BATCH] for at in range(0, games, GAMES_A_BATCH)]
    with (
        ProcessPoolExecutor(local_cores(), initializer=warm_up) as pool,
        click.progressbar(
            pool.map(partial(play_games, Dealer(NAMED_SHAPES[board], seed=seed)), batches),
            length=len(batches),
            label=board,
            file=sys.stderr,
        ) as played,
    ):
        wins, cpu_s = zip(*played, strict=True)
    wins, is_expert = np.concatenate(wins), board == "expert"
    low, high = wilson_interval(int(wins.sum()), games)
    what, percent = f"{board}: won of {games:,} ({low:.2%} to {high:.2%})", 100 * wins.mean()
    if games < GAMES_TO_JUDGE:
        show(what, percent, f"% (target {TARGETS[board]}; too few games to judge)")
    else:
        show(what, percent, "%", at_least=TARGETS[board])
        if is_expert:
            show("expert: against the goal", percent, "%", at_least=EXPERT_GOAL)
    cpu_ms = 1000 * sum(cpu_s) / games
    show(f"{board}: CPU a game", cpu_ms, "ms", at_most=EXPERT_MS if is_expert else None)
    return wins


def compare(board, wins, earlier):
    ahead, behind = int((wins & ~earlier).sum()), int((earlier & ~wins).sum())
    low, high = (100 * end for end in paired_interval(ahead, behind, len(wins)))
    show(f"{board}: won earlier", 100 * earlier.mean(), "%")
    show(f"{board}: gain ({low:+.2f} to {high:+.2f})", 100 * (ahead - behind) / len(wins), "points")


@click.command()
@click.argument("games", default=10_000)
@click.option("--board", "boards", multiple=True, default=list(TARGETS), type=click.Choice(TARGETS))
@click.option("--seed", default=0)
@click.option("--save", type=click.File("wb"), help="Write which games were won.")
@click.option("--against", type=click.File("rb"), help="A file saved for the same games.")
def main(games, boards, seed, save, against):
    names = {board: f"{games} {board} games of seed {seed}" for board in boards}
    earlier = dict(np.load(against)) if against else None
    if earlier is not None and (missing := set(names.values()) - earlier.keys()):
        raise click.UsageError(f"{against.name} does not hold the {min(missing)}")
    results = {}
    for board, name in names.items():
        results[name] = measure(board, games, seed)
        if earlier:
            compare(board, results[name], earlier[name])
    if save:
        np.savez_compressed(save, **results)


if __name__ == "__main__":
    main()
