"""Score against perfect share at the default settings, from the simulator, and its chart."""

from pathlib import Path

import click

from benchmarks.figures import show
from sweep_core.settings import Settings
from sweep_farm.simulator.hardware import TYPICAL, Cluster
from sweep_farm.simulator.sample import Sampler
from sweep_farm.strategies.configs import FastConfig
from sweep_farm.tuning import choose_strategy
from sweep_lab.reports.charts import COLOURS, chart, chart_style

SETTINGS = Settings()
GUESSERS = {
    "25 opening hits": FastConfig(2),
    "9 opening hits": FastConfig(4, time_cost=0.1, flag_after=2),
    "4 opening hits": FastConfig(8, time_cost=0.04, flag_after=2),
    "4 hits and blank questions": FastConfig(8, time_cost=0.04, flag_after=0, asks=True),
    "blank questions, then guesses": FastConfig(0, time_cost=0.04, flag_after=0, asks=True),
}


def measure(config, boards):
    stats = Sampler(config.load(SETTINGS), SETTINGS, Cluster(5), TYPICAL, seed=2).play(boards)
    return 100 * stats.perfect_share, stats.points_per_second, 1.96 * stats.standard_error


def draw(built_in, guessers):
    title = "What accuracy costs (default settings, simulated)"
    figure, axes = chart(title, "perfect boards, %", "points a second", height=4.6)
    frontier, best = [], 0
    for share, rate, _ in sorted([*built_in.values(), *guessers.values()], reverse=True):
        if rate > best:
            frontier.append((share, best := rate))
    axes.plot(*zip(*frontier, strict=True), color="#bbbbbb", label="frontier")
    for points, label, colour, weight in (
        (built_in, "built-in strategies", COLOURS[0], "bold"),
        (guessers, "other settings of fast", COLOURS[1], "normal"),
    ):
        axes.errorbar(*zip(*points.values(), strict=True), fmt="o", color=colour, label=label)
        for name, (share, rate, _) in points.items():
            is_crowded = share > 80 and points is guessers
            offset, side = ((-6, -13), "right") if is_crowded else ((6, 5), "left")
            style = {"ha": side, "fontsize": 8.5, "fontweight": weight, "color": colour}
            axes.annotate(name, (share, rate), offset, textcoords="offset points", **style)
    axes.set(xlim=(-3, 110), ylim=(0, 1.12 * best))
    axes.legend(loc="lower left")
    return figure


@click.command()
@click.option("--boards", default=1500, help="For each point.")
@click.option("--out", type=click.Path(path_type=Path), help="Save the chart here.")
def main(boards, out):
    built_in = {
        name: measure(choose_strategy(name, SETTINGS, workers=1, shards=1, boards=5), boards)
        for name in ("fast", "blind", "perfect", "serial")
    }
    guessers = {name: measure(config, boards) for name, config in GUESSERS.items()}
    for name, (share, rate, _) in (built_in | guessers).items():
        show(f"simulated: {name}, {share:.0f}% perfect", rate, "points/s")
    if out:
        with chart_style():
            draw(built_in, guessers).savefig(out)


if __name__ == "__main__":
    main()
