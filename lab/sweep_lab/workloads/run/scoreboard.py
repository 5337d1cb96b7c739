"""A contest's progress: a live view in a terminal, and plain lines in a pipe."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sweep_core.settings import parse_settings
from sweep_farm.driver.state import Status
from sweep_lab.display.progress import console
from sweep_lab.display.wording import number, percent
from sweep_lab.results.metrics import SCORE
from sweep_lab.workloads.run.result import RunResult

WIDTH = 72
_BARS = "▁▂▃▄▅▆▇█"


@contextmanager
def scoreboard(*, is_hidden: bool) -> Iterator[Callable[[RunResult, int], None]]:
    """Yield a function to call with the result so far, and the number of workers wanted."""
    if is_hidden or not console.is_terminal:
        yield (lambda *_: None) if is_hidden else _print_line
        return
    with Live(console=console, auto_refresh=False, transient=True) as live:
        yield lambda run, workers: live.update(_panel(run, workers), refresh=True)


def _figures(run: RunResult, workers: int) -> dict[str, str]:
    row, perfect = run.timeline[-1], run.perfect_boards / run.boards if run.boards else None
    request_rate = row["requests_per_second"]
    return {
        "score": f"{run.score:,}",
        "points/s": f"{run.points_per_second:,.0f}",
        "points/s now": number(run.current(SCORE.key)),
        "perfect": f"{percent(perfect)} of {run.boards:,}",
        "requests/s": "-" if request_rate is None else f"{request_rate:,.0f}",
        "move p50/p99": f"{row['p50_ms']:.1f}/{row['p99_ms']:.1f} ms" if row["p50_ms"] else "-",
        "open boards": f"{row['open_boards']:,}",
        "workers": f"{row['workers']}/{workers}",
        "errors": f"{run.errors:,}",
    }


def _time_left(run: RunResult) -> timedelta:
    return timedelta(seconds=round(max(run.planned_duration_s - run.duration_s, 0)))


def _print_line(run: RunResult, workers: int) -> None:
    """Print some thirty lines for a run of any length, and at least one every ten seconds."""
    every_s = min(max(run.planned_duration_s // 30, 1), 10)
    is_due = len({row["t_s"] // every_s for row in run.timeline[-2:]}) > 1
    if is_due and run.status in (Status.PLAYING, Status.FINISHING):
        figures = "  ".join(f"{name} {value}" for name, value in _figures(run, workers).items())
        console.print(f"{run.status}: left {_time_left(run)}  {figures}")


def _panel(run: RunResult, workers: int) -> Table:
    figures = _figures(run, workers).items()
    cells = [cell for name, value in figures for cell in (Text(name, "dim"), Text(value, "bold"))]
    grid = Table.grid(padding=(0, 2))
    for start in range(0, len(cells), 6):
        grid.add_row(*cells[start : start + 6])
    recent = (row["points_per_second"] for row in run.timeline[-WIDTH:])
    rates = [max(rate, 0) for rate in recent if rate is not None]
    highest = max(rates, default=0) or 1
    sparkline = "".join(_BARS[round(rate / highest * (len(_BARS) - 1))] for rate in rates)
    title = f"{run.strategy} on {parse_settings(run.settings).shape}, {_time_left(run)} left"
    if run.status is Status.FINISHING:
        title = "Finishing the open boards; Ctrl-C twice checks them in as they stand"
    bar = ProgressBar(run.planned_duration_s, run.duration_s, WIDTH)
    panel = Table.grid()  # in a Group, the figures would follow the bar on its line
    for row in Text(title, "bold"), bar, grid, Text(sparkline, "cyan"):
        panel.add_row(row)
    return panel
