"""A rate against the number of workers: the ideal line, the measurements and the fitted law."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, PercentFormatter

from sweep_lab.display.wording import counted
from sweep_lab.experiments.estimates import Ranged
from sweep_lab.experiments.scaling import Scaling, ScalingSize
from sweep_lab.reports.charts import COLOURS, chart
from sweep_lab.reports.drawing import PLAIN_NUMBERS, WIDE_RANGE, legend_below

_MEASURED, _LACKING, _LAW, _IDEAL = COLOURS[0], COLOURS[1], COLOURS[2], COLOURS[6]
_MOST_TICKS = 12
_TITLE_WIDTH = 64


def speed_up_chart(scaling: Scaling) -> Figure:
    """The speed-up, as a rate on one scale and as a factor on the other."""
    sizes, base = scaling.sizes, scaling.sizes[0]
    figure, axes = chart(_title("Speed-up", scaling), "workers", f"{scaling.item}s a second", 4.4)
    ends = np.array([base.workers, sizes[-1].workers])
    ideal = base.rate.mean * ends / base.workers
    axes.plot(ends, ideal, "--", color=_IDEAL, linewidth=1, label="ideal")
    if scaling.usl:
        workers = [each for each, _ in scaling.usl.curve]
        rates, lows, highs = _columns([rate for _, rate in scaling.usl.curve])
        axes.plot(workers, rates, color=_LAW, label="USL fit, with its 95% band")
        axes.fill_between(workers, lows, highs, color=_LAW, alpha=0.2, linewidth=0)
    _draw_sizes(axes, sizes, [size.speed_up.times(base.rate.mean) for size in sizes])
    if _is_wide(sizes):
        axes.set_yscale("log")
    else:
        highest = max(ideal[-1], *(size.speed_up.mean * base.rate.mean for size in sizes))
        axes.set_ylim(0, 1.08 * highest)
    one = base.rate.mean
    speed_up = axes.secondary_yaxis("right", (lambda r: r / one, lambda s: s * one))  # type: ignore[operator]
    speed_up.set_ylabel(f"speed-up over {counted(base.workers, 'worker')}")
    for axis in axes.yaxis, speed_up.yaxis:
        axis.set_major_formatter(PLAIN_NUMBERS)
        axis.minorticks_off()
        if _is_wide(sizes):
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    legend_below(figure, 3)
    return figure


def efficiency_chart(scaling: Scaling) -> Figure:
    sizes = scaling.sizes
    figure, axes = chart(_title("Efficiency", scaling), "workers", "of the ideal speed-up", 3.2)
    axes.axhline(1, linestyle="--", color=_IDEAL, linewidth=1, label="ideal")
    _draw_sizes(axes, sizes, [size.efficiency for size in sizes])
    axes.set_ylim(0, 1.15 * max(size.efficiency.mean for size in sizes))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    legend_below(figure)
    return figure


def _title(what: str, scaling: Scaling) -> str:
    given = f", with {scaling.given}" if scaling.given else ""
    return fill(f"{what} against workers{given}", _TITLE_WIDTH)


def _is_wide(sizes: Sequence[ScalingSize]) -> bool:
    return sizes[-1].workers >= WIDE_RANGE * sizes[0].workers


def _columns(values: Sequence[Ranged]) -> list[tuple[float, ...]]:
    """The means, the lower ends and the upper ends."""
    rows = ((each.mean, *(each.interval or (each.mean, each.mean))) for each in values)
    return list(zip(*rows, strict=True))


def _draw_sizes(axes: Axes, sizes: Sequence[ScalingSize], values: Sequence[Ranged]) -> None:
    """Draw a value for each size. Those that lacked cores are hollow, in a colour of their own."""
    workers = np.array([size.workers for size in sizes])
    means, *ends = np.array(_columns(values))
    is_lacking = np.array([size.lacks_cores for size in sizes])
    kinds = (
        (~is_lacking, _MEASURED, _MEASURED, "measured"),
        (is_lacking, _LACKING, "white", "measured, short of cores"),
    )
    for chosen, colour, inside, label in kinds:
        if chosen.any():
            margins = abs(ends - means)[:, chosen]
            style = {"color": colour, "markerfacecolor": inside, "markersize": 6, "capsize": 3}
            axes.errorbar(workers[chosen], means[chosen], margins, fmt="o", label=label, **style)  # type: ignore[arg-type]
    if _is_wide(sizes):
        axes.set_xscale("log")
    left, right = axes.get_xlim()
    crowded = [size.outnumbers_cores for size in sizes]
    if any(crowded) and all(crowded[(first := crowded.index(True)) :]):
        start = max(sizes[first].cores, workers[first - 1]) if first else left
        label = "more workers than cores"
        axes.axvspan(start, right, color=_LACKING, alpha=0.07, linewidth=0, label=label)
    axes.xaxis.minorticks_off()
    if len(sizes) <= _MOST_TICKS:
        axes.set_xticks(workers)
    axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
    axes.set_xlim(left, right)
