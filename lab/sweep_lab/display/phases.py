"""Changes of settings, phases and recovery, in words and as the cells of a table."""

from collections.abc import Sequence

from sweep_core.settings import Change
from sweep_core.stats.phases import Phase, overall_recovery
from sweep_core.stats.recovery import Recovery
from sweep_lab.display.terminal import text_table
from sweep_lab.display.wording import number, small_percent

_MEANINGS: dict[Recovery | None, str] = {
    Recovery.NEVER_DEGRADED: "never degraded: no phase was worse than the first, beyond its noise",
    Recovery.NOT_RECOVERED: "not recovered: it did not get back to the first phase's level to stay",
    Recovery.UNKNOWN: "recovery is unknown: judging it takes a steady load, 4 s before the first "
    "change, and 3 s after the last",
}


def change_in_words(change: Change) -> str:
    ramp = f" over {number(change.over_s)} s" if change.over_s else ""
    return f"{change} at {_moment(change.time_s)} s{ramp}"


def recovery_in_words(phases: Sequence[Phase]) -> str:
    """A whole test's verdict, and what it means."""
    verdict, seconds = overall_recovery(phases)
    if verdict is Recovery.RECOVERED:
        when = f"within {number(seconds)} s of the change" if seconds else "at once"
        return f"recovered: back at the first phase's level {when}"
    return _MEANINGS[verdict]


def phase_cells(phases: Sequence[Phase]) -> tuple[list[str], list[list[str]]]:
    """The headings and rows of a table of phases. The first two columns are words."""
    rows = [
        {
            "phase": phase["label"] + " (ramp)" * phase["is_ramp"],
            "recovery": _verdict(phase),
            "seconds": f"{_moment(phase['from_s'])}-{_moment(phase['to_s'])}",
            "points/s": number(phase["points_per_second"]),
            "served/s": number(phase["served_per_second"]),
            "errors": small_percent(phase["error_rate"]),
            "p50, ms": number(phase["p50_ms"]),
            "p99, ms": number(phase["p99_ms"]),
        }
        for phase in phases
    ]
    if all(phase["points_per_second"] is None for phase in phases):
        for row in rows:
            del row["points/s"]
    return list(rows[0]), [list(row.values()) for row in rows]


def phases_table(phases: Sequence[Phase]) -> str:
    """The table for a terminal; empty if nothing changed."""
    if not phases:
        return ""
    headings, rows = phase_cells(phases)
    return text_table(headings, rows, range(2, len(headings)))


def _verdict(phase: Phase) -> str:
    if phase["recovery"] == Recovery.RECOVERED:
        return f"in {number(seconds)} s" if (seconds := phase["recovery_s"]) else "at once"
    return phase["recovery"] or "baseline"


def _moment(time_s: float) -> str:
    return f"{time_s:,.1f}".removesuffix(".0")
