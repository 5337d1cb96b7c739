"""The learner's chart: win rate and windows discovered, against games played."""

from collections.abc import Iterator, Sequence
from math import sqrt

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from sweep_core.stats.intervals import wilson_interval
from sweep_farm.learner.policy_file import Milestone, Training
from sweep_lab.reports.charts import COLOURS

# Each point of the win rate pools this share more games than all before it: even on a log axis.
_GROWTH = 1.25


def learning_curve(training: Training) -> Figure:
    figure = Figure(figsize=(8, 5.5), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    above.set(title=f"Learning {training.shape} from rewards", ylabel="Win rate, with 95% interval")
    below.set(xlabel="Games played", ylabel="Windows discovered")
    above.yaxis.set_major_formatter(PercentFormatter(1))
    below.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    if points := list(_win_rates(training.history)):
        games, rates, lows, highs = zip(*points, strict=True)
        above.fill_between(games, lows, highs, alpha=0.2, linewidth=0)
        above.plot(games, rates, marker=".")
        above.annotate(
            f"{rates[-1]:.1%}",
            (games[-1], rates[-1]),
            (0, -16),
            textcoords="offset points",
            ha="center",
        )
        played = [milestone for milestone in training.history if milestone.games]
        below.plot([each.games for each in played], [each.windows for each in played], COLOURS[1])
        below.set_xscale("log")
        below.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        below.tick_params(axis="x", which="minor", labelbottom=False)
    above.set_ylim(0, 1.02)
    below.set_ylim(bottom=0)
    return figure


def _win_rates(history: Sequence[Milestone]) -> Iterator[tuple[float, float, float, float]]:
    """For each stretch of training: its last game's number, its win rate, and the rate's bounds."""
    start = history[0]
    for end in history[1:]:
        games, wins = end.greedy_games - start.greedy_games, end.greedy_wins - start.greedy_wins
        # A stretch that would leave only a few games after it takes that in too.
        is_whole = start.games * _GROWTH <= end.games <= history[-1].games / sqrt(_GROWTH)
        if games > 0 and (is_whole or end is history[-1]):
            yield end.games, wins / games, *wilson_interval(wins, games)
            start = end
