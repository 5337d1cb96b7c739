"""The parts of a report that tell of changes of settings: the phases, and a ramp's curve."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import ceil
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure
from msgspec import structs

from sweep_core.schedule import ScheduleRunner, for_the_server
from sweep_core.settings import SCALE, Change, Settings, from_texts, latency_variable
from sweep_core.stats.phases import WARM_UP_S, Phase
from sweep_core.wire import Endpoint
from sweep_lab.display.phases import change_in_words, phase_cells, recovery_in_words
from sweep_lab.display.wording import sentence
from sweep_lab.reports.charts import chart
from sweep_lab.reports.drawing import PLAIN_NUMBERS, Record, legend_below, rise_from_zero
from sweep_lab.reports.page import DataTable, Section

FEWEST_DOTS = 3
# The line through a ramp's seconds joins the means of groups of at least so many.
_DOTS_A_MEAN, _MOST_MEANS = 3, 15
_MOST_CHANGES_LISTED = 20

# Seconds of a timeline, each with the value that the ramped latency had in its middle.
RampSeconds = list[tuple[float, Record]]


def phases_section(phases: Sequence[Phase], changes: Sequence[Change]) -> Section:
    """The table of phases, after a list of the changes; empty if nothing changed."""
    if not phases:
        return Section("Phases")
    listed = [
        change_in_words(each) + f": {structs.replace(each, label='')}" * bool(each.label)
        for each in changes[:_MOST_CHANGES_LISTED]
    ]
    return Section(
        "Phases",
        "A request counts in the phase in which it ended. Recovery is the time from a phase's "
        "start until throughput, errors and latency are back at the first phase's level to stay.",
        findings=[*listed, sentence(recovery_in_words(phases))],
        table=DataTable(*phase_cells(phases), labels=2),
    )


def ramp_seconds(
    settings: Mapping[str, str], changes: Sequence[Change], timeline: Sequence[Record]
) -> dict[str, RampSeconds]:
    """The seconds in which a latency was on a ramp, by the name of the axis that it moved along.

    Args:
        settings: The server's variables at the start.
        changes: Those made to them, on the timeline's clock.
        timeline: A row for each second, which ended at its `t_s`.
    """
    ramps = [each for each in changes if each.over_s and _latencies_in(each)]
    if not ramps:
        return {}
    runner = ScheduleRunner(replace(from_texts(settings), schedule=for_the_server(changes)))
    by_axis = defaultdict[str, RampSeconds](list)
    middles_s = map(fmean, pairwise([0, *(row["t_s"] for row in timeline)]))
    for row, middle_s in zip(timeline, middles_s, strict=True):
        moving = [each for each in ramps if 0 <= middle_s - each.time_s < each.over_s]
        names = {name for each in moving for name in _latencies_in(each)}
        if names and middle_s > WARM_UP_S:
            runner.advance(middle_s)
            axis, value = _position(runner.settings, names)
            by_axis[axis].append((value, row))
    return {axis: its for axis, its in by_axis.items() if len({x for x, _ in its}) >= FEWEST_DOTS}


def against_latency(
    title: str, unit: str, ramps: Mapping[str, RampSeconds], lines: Mapping[str, str]
) -> list[Figure]:
    """Chart the keys of `lines` along each of `ramp_seconds`: a dot a second, and their means."""
    figures = []
    for axis, seconds in ramps.items():
        figure, axes = chart(title, axis, unit, height=3.4)
        for key, name in lines.items():
            if dots := sorted((x, row[key]) for x, row in seconds if row.get(key) is not None):
                groups = np.array_split(dots, min(ceil(len(dots) / _DOTS_A_MEAN), _MOST_MEANS))
                [line] = axes.plot(*np.array([each.mean(0) for each in groups]).T, label=name)
                axes.plot(*np.array(dots).T, ".", color=line.get_color(), alpha=0.45)
        if axes.lines:
            axes.set_xlim(left=0)
            axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
            rise_from_zero(axes)
            legend_below(figure)
            figures.append(figure)
    return figures


def ramp_section(figures: Sequence[Figure]) -> Section:
    """The section for the charts of `against_latency`; empty if there are none."""
    text = (
        "Each dot is a second of a ramp, and the line joins their means. The figures trail the "
        "latency by the time that work takes, so a slower ramp gives a truer curve."
    )
    return Section("Against latency", text, figures)


def _latencies_in(change: Change) -> list[str]:
    return [name for name in change.variables if name.startswith("LATENCY__")]


def _position(settings: Settings, moving: set[str]) -> tuple[str, float]:
    """The axis for these moving variables, and where `settings` are on it."""
    if not (endpoints := [each for each in Endpoint if latency_variable(each) in moving]):
        return SCALE, settings.scale
    paths = ", ".join(each.path for each in endpoints)
    axis = f"mean injected wait of {paths if len(endpoints) <= 4 else 'the ramped endpoints'}, ms"
    return axis, round(1000 * fmean(settings.latency[each].mean for each in endpoints), 3)
