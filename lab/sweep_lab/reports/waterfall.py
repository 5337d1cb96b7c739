"""One board's requests and proofs over time: a lane for each kind, and in it a bar for each."""

from collections.abc import Iterable
from itertools import accumulate
from math import nan, sqrt
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sweep_core.stats.requests import Outcome
from sweep_core.wire import MOVES, QUESTIONS, Endpoint
from sweep_farm.strategy import ENGINE_NAMES
from sweep_farm.tracing.trace import BoardTrace, Span, count_of
from sweep_lab.display.wording import counted
from sweep_lab.reports.charts import COLOURS
from sweep_lab.reports.drawing import PLAIN_NUMBERS

_BLUE, _, _GREEN, _PINK, _ORANGE, _SKY, _GREY, _ = COLOURS
# The palette's own red is too near the orange of flags.
_RED, _ABANDONED, _PROVED = "#b2182b", "#c4c9cf", "#00402f"

# In inches: a lane of one row, one of a two-line label, the tallest, and the space around each.
_FLAT, _LABELLED, _TALLEST, _GAP = 0.1, 0.24, 1.0, 0.1
# A lane of requests grows by this many inches with the square root of their number.
_GROWTH = 0.07
# In points. The thinnest still shows one slow reply among thousands.
_THINNEST, _THICKEST = 0.5, 6
# The shortest bar, as a share of the board's time. A solve may take a millionth of it.
_SHORTEST = 0.003
# With more bars or marks than this, a bitmap of them is smaller than their outlines.
_MOST_AS_VECTORS = 150
# The stem of the largest proof in inches, and the shortest stem as a share of that.
_STEM, _SHORTEST_STEM = 0.26, 0.12

_LONGEST_NAME = 22

_MARKS: dict[str, dict[str, Any]] = {
    "503": {"marker": "o", "color": _RED, "markerfacecolor": "white", "markersize": 4},
    "refused or failed": {"marker": "s", "color": _RED, "markersize": 3.5},
    "hit a mine": {"marker": "x", "color": "black", "markersize": 4.5},
}


class _Lane(NamedTuple):
    """Requests get a row each, in the order begun. The spans of another lane share one row."""

    label: str
    spans: list[Span]
    colour: str
    has_rows: bool = False

    @property
    def stem_inches(self) -> float:
        """The room above its bars for the stems of proofs."""
        return _STEM if any(span.proved for span in self.spans) else 0

    @property
    def inches(self) -> float:
        if self.has_rows:
            return min(_LABELLED + _GROWTH * sqrt(len(self.spans) - 1), _TALLEST)
        return max(_FLAT + self.stem_inches, _LABELLED if "\n" in self.label else 0)


def waterfall_inches(trace: BoardTrace) -> float:
    """The height that a trace's waterfall needs."""
    return sum(lane.inches + _GAP for lane in _lanes(trace))


def draw_waterfall(axes: Axes, trace: BoardTrace) -> list[Artist]:
    """Draw a trace's lanes, and return the keys that its legend needs."""
    lanes, top, middles = _lanes(trace), 0.0, []
    keys: dict[str, Artist] = {}
    most_proved = max((span.proved for lane in lanes for span in lane.spans), default=0)
    for place, lane in enumerate(lanes):
        bottom = top + lane.inches + _GAP
        if place % 2:
            axes.axhspan(top, bottom, color="#f3f6f9", linewidth=0, zorder=0)
        keys |= _draw_lane(axes, lane, top + _GAP / 2, _SHORTEST * trace.seconds)
        middles.append((top + bottom) / 2)
        keys |= _draw_proofs(axes, lane, top + _GAP / 2 + _STEM, most_proved)
        top = bottom
    axes.set(xlim=(-0.01 * trace.seconds, 1.02 * trace.seconds or 1), ylim=(top, 0))
    axes.set_yticks(middles, [lane.label for lane in lanes])
    axes.set_xlabel("seconds since the board was asked for", fontsize=8.5, labelpad=2)
    axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
    axes.locator_params("x", nbins=6)
    axes.tick_params(labelsize=8.5)
    axes.tick_params("y", length=0)
    axes.grid(axis="y", visible=False)
    axes.spines.left.set_visible(False)
    return list(keys.values())


def _lanes(trace: BoardTrace) -> list[_Lane]:
    """The lanes from the top down, as one leads to the next: questions, proofs, moves."""

    def requests(among: Iterable[Endpoint], colour: str) -> list[_Lane]:
        return [
            _Lane(f"{each.path}\n{counted(count_of(spans), 'request')}", spans, colour, True)
            for each in Endpoint
            if each in among and (spans := trace.requests.get(each))
        ]

    def solves(engine: str, spans: list[Span]) -> _Lane:
        name = ENGINE_NAMES.get(engine, engine)[:_LONGEST_NAME]
        proved = sum(span.proved for span in spans)
        cells = f"\n{counted(proved, 'cell')} proved" * bool(proved)
        return _Lane(f"{name}\n{counted(count_of(spans), 'call')}{cells}", spans, _GREEN)

    lanes = [
        _Lane("deal", trace.requests.get(Endpoint.BOARD, []), _GREY),
        *requests(QUESTIONS, _SKY),
        *(_Lane(f"{n}\n{counted(count_of(s), 'time')}", s, _PINK) for n, s in trace.pauses.items()),
        *(solves(*each) for each in trace.solves.items()),
        *requests(MOVES - {Endpoint.FLAG}, _BLUE),
        *requests([Endpoint.FLAG], _ORANGE),
        _Lane("check", trace.requests.get(Endpoint.CHECK, []), _GREY),
    ]
    return [lane for lane in lanes if lane.spans]


def _draw_lane(axes: Axes, lane: _Lane, top: float, shortest_s: float) -> dict[str, Artist]:
    """Draw a lane's bars and the marks at their ends. Returns their keys by label."""
    rows = len(lane.spans) if lane.has_rows else 1
    top, pitch = top + lane.stem_inches, (lane.inches - lane.stem_inches) / rows
    # Merged spans differ in size, so each is placed by the requests that came before it.
    counts, total = [span.count for span in lane.spans], count_of(lane.spans)
    shares = [(n - own / 2) / total for n, own in zip(accumulate(counts), counts, strict=True)]
    placed = [
        (span, top + pitch * rows * (share if lane.has_rows else 0.5))
        for span, share in zip(lane.spans, shares, strict=True)
    ]
    thickness = min(max(0.8 * 72 * pitch, _THINNEST), _THICKEST)
    keys: dict[str, Artist] = {}

    def bars(ends: list[tuple[float, float, float]], colour: str, label: str = "") -> None:
        # One broken line draws far quicker than a patch for each bar.
        xs = [x for start, end, _ in ends for x in (start, max(end, start + shortest_s), nan)]
        ys = [each for _, _, y in ends for each in (y, y, nan)]
        if ends:
            [line] = axes.plot(xs, ys, color=colour, lw=thickness, solid_capstyle="butt")
            line.set(rasterized=len(ends) > _MOST_AS_VECTORS, snap=False)
            if label:
                keys[label] = Line2D([], [], color=colour, lw=4, label=label)

    ended = [(s.start_s, s.end_s, y) for s, y in placed if s.outcome is not Outcome.ABANDONED]
    left = [(s.start_s, s.end_s, y) for s, y in placed if s.outcome is Outcome.ABANDONED]
    bars(left, _ABANDONED, "still open at the check")
    bars(ended, lane.colour)
    bars([(s.start_s, s.failed_s, y) for s, y in placed if s.failed_s], _RED, "failed tries")
    for label, style in _MARKS.items():
        if marked := [(span.end_s, y) for span, y in placed if _mark_of(span) == label]:
            [dots] = axes.plot(*zip(*marked, strict=True), ls="", mew=0.9, **style)
            keys[label] = Line2D([], [], ls="", label=label, **style)
            if len(marked) > _MOST_AS_VECTORS:
                dots.set(rasterized=True, markersize=2, mew=0.5)
    return keys


def _mark_of(span: Span) -> str | None:
    if span.outcome is Outcome.UNAVAILABLE:
        return "503"
    if span.outcome in (Outcome.REFUSED, Outcome.FAILED):
        return "refused or failed"
    return "hit a mine" if span.mine else None


def _draw_proofs(axes: Axes, lane: _Lane, foot: float, most_proved: int) -> dict[str, Artist]:
    """Raise a stem from each solve that proved cells. Returns their key by its label."""
    if not (proofs := [span for span in lane.spans if span.proved > 0]):
        return {}
    tops = [foot - _STEM * max(span.proved / most_proved, _SHORTEST_STEM) for span in proofs]
    is_dense = len(proofs) > _MOST_AS_VECTORS
    stems = axes.vlines([span.end_s for span in proofs], foot, tops, _PROVED)
    stems.set(rasterized=is_dense, linewidth=0.6 if is_dense else 1.2)
    label = f"cells proved (tallest: {most_proved:,})"
    return {label: Line2D([], [], ls="", marker="|", color=_PROVED, mew=1.5, ms=9, label=label)}
