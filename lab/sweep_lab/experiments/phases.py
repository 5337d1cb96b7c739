"""What a schedule did to a point's trials: each phase's mean figures, and the time to recover."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from msgspec import structs

from sweep_core.settings import Change
from sweep_core.stats.phases import Phase
from sweep_core.stats.recovery import Recovery
from sweep_lab.display.phases import change_in_words, phase_cells
from sweep_lab.display.wording import counted, number
from sweep_lab.experiments.curves import Measured
from sweep_lab.results.result import Row

_FIGURES = (
    *("from_s", "to_s", "points_per_second", "served_per_second"),
    *("error_rate", "p50_ms", "p99_ms"),
)


def spelt_out(change: Change) -> str:
    """A change by its values, and not by its label."""
    return change_in_words(structs.replace(change, label=""))


def mean_phases(point: Measured) -> list[dict[str, Any]]:
    """Each phase's figures, as means over the sound trials that had it."""
    alike: dict[tuple[int, str], list[Phase]] = {}
    for trial in point.sound:
        for place, phase in enumerate(trial.result.phases):
            alike.setdefault((place, phase["label"]), []).append(phase)
    return [
        {
            "label": label,
            "is_ramp": phases[0]["is_ramp"],
            "trials": len(phases),
            **{key: _mean(phases, key) for key in _FIGURES},
            **_shared_recovery(phases),
        }
        for (_, label), phases in alike.items()
    ]


def _shared_recovery(phases: Sequence[Phase]) -> dict[str, object]:
    """A phase's verdict and mean time to recover, if its trials agree on the verdict."""
    if len({phase["recovery"] for phase in phases}) > 1:
        return {"recovery": "mixed", "recovery_s": None}
    return {"recovery": phases[0]["recovery"], "recovery_s": _mean(phases, "recovery_s")}


def _mean(rows: Sequence[Row], key: str) -> float | None:
    values = [row[key] for row in rows if row[key] is not None]
    return fmean(values) if values else None


def recovery_of(point: Measured) -> dict[str, Any] | None:
    """The trials with each verdict, and their times to recover; None if nothing changed.

    There is a mean only if every trial has a time: it would leave out those that never recovered.
    """
    if not (results := [trial.result for trial in point.sound if trial.result.recovery]):
        return None
    times_s = [result.recovery_s for result in results if result.recovery_s is not None]
    return {
        "verdicts": dict(Counter(str(result.recovery) for result in results)),
        "seconds": [r.recovery_s for r in results if r.recovery == Recovery.RECOVERED],
        "mean_s": fmean(times_s) if len(times_s) == len(results) else None,
    }


def recovery_findings(points: list[Measured]) -> Iterator[str]:
    for point in points:
        # A trial that ends on a ramp never had the chance to recover.
        if (recovery := recovery_of(point)) and not mean_phases(point)[-1]["is_ramp"]:
            where = f" with {point.point.label}" if point.point.levels else ""
            yield f"Recovery{where}: {'; '.join(_verdicts_in_words(recovery))}."


def _verdicts_in_words(recovery: Row) -> Iterator[str]:
    trials = counted(sum(recovery["verdicts"].values()), "trial")
    for verdict, count in recovery["verdicts"].items():
        when = ""
        if verdict == Recovery.RECOVERED:
            ends = dict.fromkeys(map(number, (min(recovery["seconds"]), max(recovery["seconds"]))))
            when = f", after {' to '.join(ends)} s" if any(recovery["seconds"]) else ", at once"
        yield f"{verdict} in {count} of {trials}{when}"


def phase_table(points: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """The headings and rows of the phases of a summary's points. Three columns are words."""
    if not (phases := [phase for point in points for phase in point["phases"]]):
        return [], []
    labels = [point["label"] for point in points for _ in point["phases"]]
    headings, rows = phase_cells(phases)
    return ["setting", *headings], [[label, *row] for label, row in zip(labels, rows, strict=True)]
