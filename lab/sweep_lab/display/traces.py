"""Traces in words."""

from collections.abc import Sequence

from sweep_farm.tracing.trace import WORST, BoardTrace, Ending
from sweep_lab.display.wording import counted, number


def why_kept(trace: BoardTrace) -> str:
    """The reason for keeping a board, and what went wrong with it if that is another."""
    is_told = trace.ending in (Ending.PLAYED_OUT, trace.kept_as)
    return trace.kept_as if is_told else f"{trace.kept_as}, {trace.ending}"


def points_text(points: float | None) -> str:
    """Format a board's points exactly: they come in quarters."""
    return "unknown" if points is None else f"{points:,.12g}"


def score_in_words(trace: BoardTrace) -> str:
    return f"{points_text(trace.points)} points in {number(trace.seconds)} s"


def traces_line(traces: Sequence[BoardTrace]) -> list[tuple[str, str]]:
    """The labelled line of a summary that names the worst board; none if no board was kept."""
    if not traces:
        return []
    worst = traces[0]
    ending = "" if worst.ending is Ending.PLAYED_OUT else f" ({worst.ending})"
    found = f"{WORST} began at {worst.began_s:.1f} s and made {score_in_words(worst)}{ending}"
    return [("Traces", f"{counted(len(traces), 'board')} kept; {found}")]
