"""`auto` beside the best other built-in strategy, on varied settings.

By default the simulator judges, on layouts that `auto` did not choose by: real contests take
minutes each to tell scores apart by 3%. `--sockets SECONDS` plays them all the same.
"""

from contextlib import ExitStack
from dataclasses import replace
from time import perf_counter

import click

from benchmarks.contests import settings_with
from benchmarks.figures import show
from sweep_farm.simulator.hardware import Cluster
from sweep_farm.simulator.sample import Sampler
from sweep_farm.tuning import choose_strategy
from sweep_lab.contest import RunOptions, contest_stage
from sweep_lab.predictions.calibration import stored_costs

CHEAP = dict.fromkeys(("is_space_blank", "get_space_value", "is_space_a_mine"), "20,50")
CASES = {
    "cheap discovery": settings_with(**CHEAP),
    "slow hits": settings_with(hit="200"),
    "slow checks": settings_with(check="300"),
    "200 boards": settings_with(cap=200),
    **{
        size: settings_with(size)
        for size in ("beginner", "intermediate", "expert", "large", "mega")
    },
}
OTHERS = ("fast", "perfect", "blind")
UNSEEN_SEED, CELLS_SIMULATED = 1, 36_000


def simulated_rate(choice, settings):
    cluster = Cluster(choice.boards)
    sampler = Sampler(choice.load(settings), settings, cluster, stored_costs(), UNSEEN_SEED)
    return sampler.play(CELLS_SIMULATED // settings.shape.cells).points_per_second


def choose(name, settings):
    return choose_strategy(name, settings, workers=1, shards=1, boards=settings.max_boards)


@click.command()
@click.option("--sockets", type=float, help="Play real contests of this many seconds.")
@click.option("--case", "cases", type=click.Choice(list(CASES)), multiple=True)
def main(sockets, cases):
    for name in ("perfect", "fast"):  # imports are not part of choosing
        choose(name, CASES["beginner"]).load(CASES["beginner"])
    with ExitStack() as stack:
        stage = stack.enter_context(contest_stage()) if sockets else None
        for case in cases or CASES:
            settings, started = replace(CASES[case], seed=UNSEEN_SEED), perf_counter()
            choices = {"auto": choose("auto", settings)}
            show(f"{case}: time to choose", perf_counter() - started, "s")
            if stage:
                options = {name: RunOptions(sockets, name, workers=1) for name in ("auto", *OTHERS)}
                runs = {name: stage.play(each, settings) for name, each in options.items()}
                rates = {name: run["points_per_second"] for name, run in runs.items()}
                print(f"  {runs['auto']['strategy_reason']}")
            else:
                choices |= {name: choose(name, settings) for name in OTHERS}
                # Two names for one way of playing are simulated once.
                ways = {(each.config, each.boards): each for each in choices.values()}
                by_way = {way: simulated_rate(each, settings) for way, each in ways.items()}
                rates = {name: by_way[each.config, each.boards] for name, each in choices.items()}
                print(f"  {choices['auto'].config}")
            print("  " + ", ".join(f"{name} {rate:,.0f}" for name, rate in rates.items()))
            best = max(OTHERS, key=rates.get)
            show(f"{case}: auto over {best}", rates["auto"] / rates[best], "x", at_least=0.97)


if __name__ == "__main__":
    main()
