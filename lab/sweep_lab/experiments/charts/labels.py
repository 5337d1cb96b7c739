"""The words around an experiment's charts."""

from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep_lab.experiments.axes import Axis

GREY = "#55606d"
_MARGIN_INCHES = 0.1
_CHARACTERS_AN_INCH = 14.5  # of small print


def tick_labels(axis: Axis) -> list[str]:
    """The levels, with a latency's range as a range, and its percentiles one above the other."""

    def label(level: str) -> str:
        if axis.is_latency and level.startswith("p"):
            return level.replace(",", "\n")
        is_a_range = axis.is_latency and level[0].isdigit()
        return fill(level.replace(",", "\N{EN DASH}") if is_a_range else level, 24)

    return list(map(label, axis.levels))


def subtitle(axes: Axes, text: str) -> None:
    """Write one line between the title and the chart."""
    axes.set_title(axes.get_title("left"), size=14, pad=24)
    printable = "".join(each if each.isprintable() else " " for each in text)
    line = fill(printable, 84, max_lines=1, placeholder=" ...")
    above = axes.annotate(line, (0, 1), (0, 7), "axes fraction", "offset points", color=GREY)
    above.set(size=11, in_layout=False)


def footnote(figure: Figure, text: str) -> None:
    """Write small print along the bottom of a figure, and leave a margin around the whole."""
    lines = fill(text, round(_CHARACTERS_AN_INCH * figure.get_figwidth()))
    figure.supxlabel(lines, x=_MARGIN_INCHES / figure.get_figwidth(), ha="left", size=9, color=GREY)
    figure.set_layout_engine("constrained", w_pad=_MARGIN_INCHES, h_pad=_MARGIN_INCHES)
