"""What a stored measurement's figures can be, so that a damaged one earns no verdict."""

from collections.abc import Iterator
from pathlib import Path

from sweep_lab.results.files import DamagedResultError
from sweep_lab.results.metrics import METRICS, SCORE
from sweep_lab.results.result import Measurement, Row

# Far beyond any count, rate or time, and small enough to square.
_LARGEST = 1e15
_SHARES = (
    *("win_rate", "perfect_share", "error_rate", "refused_rate", "backlog_rate"),
    *("time_failing", "time_refused"),
)
_NEVER_NEGATIVE = (
    *(metric.key for metric in METRICS if metric is not SCORE),  # a wrong move costs points
    *("t_s", "duration_s", "planned_duration_s", "outage_s"),
    *("time_s", "over_s", "recovery_s"),
    *("mean_ms", "p90_ms", "p95_ms", "max_ms"),
    *("requests", "errors", "refused", "unsent", "boards", "perfect_boards", "games", "wins"),
)
_BOUNDS = {
    **dict.fromkeys(_NEVER_NEGATIVE, (0, _LARGEST)),
    **dict.fromkeys(_SHARES, (0, 1)),
    "seed": (-(2**64), 2**64),
}


def check_figures(result: Measurement, path: Path) -> None:
    """Refuse a result, read from `path`, that holds a figure which cannot have been measured."""
    summary = result.summary()
    rows = summary, *result.timeline, *result.phases, *summary.get("changes", ())
    found = (each for row in rows for each in _impossible(row))
    if figure := next(found, None):
        raise DamagedResultError(f"the results in {path} are damaged: {figure} is impossible")
    if result.requests and not (result.duration_s or result.problems):
        raise DamagedResultError(f"the results in {path} are damaged: they took no time")


def _impossible(row: Row) -> Iterator[str]:
    for key, value in row.items():
        least, most = _BOUNDS.get(key, (-_LARGEST, _LARGEST))
        if isinstance(value, int | float) and not least <= value <= most:
            yield f"{key}={value}"
