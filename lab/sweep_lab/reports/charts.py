"""One look for every chart. Figures are drawn without a display."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO

from cycler import cycler
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#c5b800"]

_STYLE = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "savefig.dpi": 130,
    "svg.fonttype": "none",
    "text.parse_math": False,  # a dollar sign in a user's label is a dollar sign
}


@contextmanager
def chart_style() -> Iterator[None]:
    """Draw and save charts inside this. A notebook's own charts keep the user's style."""
    with style.context(_STYLE, after_reset=True):
        yield


def chart(title: str, x_label: str, y_label: str, height: float = 4.0) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(8, height), layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel=x_label, ylabel=y_label)
    return figure, axes


def inline_svg(figure: Figure) -> str:
    """The figure as an `<svg>` element for a page that opens offline."""
    document = StringIO()
    figure.savefig(document, format="svg", metadata={"Date": None, "Creator": None})
    text = document.getvalue()
    return text[text.index("<svg") :]
