"""The part of a report that shows the traced boards: each one's waterfall and final board."""

from collections.abc import Sequence
from itertools import chain

from matplotlib.figure import Figure

from sweep_farm.tracing.trace import MOST_SPANS, BoardTrace, count_of
from sweep_lab.display.traces import points_text, score_in_words, why_kept
from sweep_lab.reports.final_board import draw_final_board
from sweep_lab.reports.page import DataTable, Section
from sweep_lab.reports.waterfall import draw_waterfall, waterfall_inches

# In inches. Every figure has the same parts, and a fixed layout draws in half the time.
_WIDTH, _ABOVE, _BELOW, _LEAST_HEIGHT = 9.0, 0.42, 0.8, 2.2
_WATERFALL_LEFT, _WATERFALL_WIDTH = 1.35, 4.45
_BOARD_LEFT, _BOARD_WIDTH = 6.0, 2.95

_TEXT = (
    "The worst board made the fewest points for each second that it held its slot, or lost the "
    "most. A bar is a request, from its order to its reply, or a call of the solver. The board "
    "beside the bars is what its player saw at the check."
)
_MERGED = (
    f" Where a board has over {MOST_SPANS:,} of one kind, a bar stands for several that began one "
    "after another, and lasts until the last of them ended."
)
_UNKNOWN = (
    " A board whose points are unknown ranks as if it made none, unless its replies show it "
    "perfect; the longest of equals is the worst."
)


def traces_section(traces: Sequence[BoardTrace], remark: str = "") -> Section:
    """A figure for each board, and a table of them; empty if there are none."""
    lanes = (lane for t in traces for lane in chain(t.requests.values(), t.solves.values()))
    text = _TEXT + _MERGED * any(count_of(lane) > len(lane) for lane in lanes)
    text += _UNKNOWN * any(trace.points is None for trace in traces)
    headings = "board", "kept as", "worker", "began, s", "took, s", "won", "lost", "points"
    rows = [_row(place, trace) for place, trace in enumerate(traces, 1)]
    return Section(
        "Traced boards",
        f"{text} {remark}".strip(),
        [_figure(place, trace) for place, trace in enumerate(traces, 1)],
        DataTable((*headings, "requests", "failed tries"), rows, labels=2),
    )


def _row(place: int, trace: BoardTrace) -> list[object]:
    requests = list(chain(*trace.requests.values()))
    points = map(points_text, (trace.won, trace.lost, trace.points))
    times = round(trace.began_s, 2), trace.seconds
    counts = count_of(requests), sum(span.failures for span in requests)
    return [place, why_kept(trace), trace.worker, *times, *points, *counts]


def _figure(place: int, trace: BoardTrace) -> Figure:
    plot = max(waterfall_inches(trace), _LEAST_HEIGHT)
    figure = Figure(figsize=(_WIDTH, height := _BELOW + plot + _ABOVE))
    waterfall, board = (
        figure.add_axes((left / _WIDTH, _BELOW / height, width / _WIDTH, plot / height))
        for left, width in ((_WATERFALL_LEFT, _WATERFALL_WIDTH), (_BOARD_LEFT, _BOARD_WIDTH))
    )
    title = f"Board {place}, {why_kept(trace)}: {score_in_words(trace)}"
    waterfall.set_title(title, x=(0.05 - _WATERFALL_LEFT) / _WATERFALL_WIDTH, y=1, pad=10)
    keys = draw_waterfall(waterfall, trace) + draw_final_board(board, trace)
    spacing = {"columnspacing": 1.3, "handlelength": 1.2, "handletextpad": 0.4}
    figure.legend(handles=keys, loc="lower center", ncols=5, fontsize=8.5, borderpad=0, **spacing)
    return figure
