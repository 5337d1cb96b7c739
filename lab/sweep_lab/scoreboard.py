"""A contest on the terminal: live while it lasts, plain lines in a pipe, and its result."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich.console import RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sweep_farm.driver.state import RunState, Status
from sweep_farm.driver.summary import timeline_row
from sweep_lab.display.progress import console
from sweep_lab.display.terminal import labelled
from sweep_lab.display.wording import percent

WIDTH = 72
_BARS = "▁▂▃▄▅▆▇█"
_UNDER_WAY = (Status.PLAYING, Status.FINISHING)


@contextmanager
def scoreboard() -> Iterator[Callable[[RunState], None]]:
    if not console.is_terminal:
        yield _print_line
        return
    rates: deque[float] = deque(maxlen=WIDTH)
    with Live(console=console, auto_refresh=False, transient=True) as live:

        def show(standing: RunState) -> None:
            if (rate := timeline_row(standing)["points_per_second"]) is not None:
                rates.append(max(rate, 0))
            live.update(_panel(standing, rates), refresh=True)

        yield show


def _figures(standing: RunState) -> dict[str, str]:
    row, total = timeline_row(standing), standing.total
    request_rate = row["requests_per_second"]
    seconds_left = round(max(standing.orders.duration_s - standing.elapsed_s, 0))
    return {
        "left": str(timedelta(seconds=seconds_left)),
        "score": f"{row['score']:,}",
        "points/s": f"{standing.score / (standing.elapsed_s or 1):,.0f}",
        "perfect": f"{_percent(total.perfect_boards, total.boards)} of {total.boards:,}",
        "requests/s": "-" if request_rate is None else f"{request_rate:,.0f}",
        "move p50/p99": f"{row['p50_ms']:.1f}/{row['p99_ms']:.1f} ms" if row["p50_ms"] else "-",
        "open boards": f"{standing.open_boards:,}",
        "workers": f"{standing.workers_alive}/{standing.orders.workers}",
        "errors": f"{total.errors:,}",
    }


def _print_line(standing: RunState) -> None:
    """Some thirty lines for a run of any length, at least one every ten seconds."""
    every_s = min(max(standing.orders.duration_s // 30, 1), 10)
    is_due = standing.elapsed_s // every_s > (standing.elapsed_s - standing.recent_s) // every_s
    if is_due and standing.status in _UNDER_WAY:
        figures = "  ".join(f"{name} {value}" for name, value in _figures(standing).items())
        console.print(f"{standing.status}: {figures}")


def _panel(standing: RunState, rates: deque[float]) -> RenderableType:
    figures = list(_figures(standing).items())
    grid = Table.grid(padding=(0, 2))
    for start in range(0, len(figures), 3):
        grid.add_row(
            *(
                cell
                for name, value in figures[start : start + 3]
                for cell in (Text(name, "dim"), Text(value, "bold"))
            )
        )
    highest = max(rates, default=0) or 1
    sparkline = "".join(_BARS[round(rate / highest * (len(_BARS) - 1))] for rate in rates)
    title = f"{standing.pick.name} on {standing.settings.shape}"
    if standing.status is Status.FINISHING:
        title = "Finishing the open boards; Ctrl-C twice checks them in as they stand"
    bar = ProgressBar(standing.orders.duration_s, standing.elapsed_s, WIDTH)
    panel = Table.grid()  # in a Group, the figures would follow the bar on its line
    for row in Text(title, "bold"), bar, grid, Text(sparkline, "cyan"):
        panel.add_row(row)
    return panel


def _percent(part: int, whole: int) -> str:
    return percent(part / whole if whole else None)


def _the_check_on_the_score(summary: Mapping[str, Any]) -> str:
    if difference := summary["score_difference"]:
        cause = summary["score_difference_cause"]
        return f"the server counted {int(summary['server_score']):,} ({difference:+,.12g}): {cause}"
    is_checked = summary["settings_source"] == "told"
    return "the server counted the same" if is_checked else "the rise in the server's /score"


def describe(summary: Mapping[str, Any]) -> str:
    """A run's summary in a few lines."""
    s = summary
    ending = "" if s["status"] == Status.FINISHED else f" ({s['status']})"
    latency = f", move p50 {s['p50_ms']:.1f} ms, p99 {s['p99_ms']:.1f} ms" if s["p50_ms"] else ""
    lines = {
        "Score": f"{s['score']:,} in {s['duration_s']:.1f} s{ending}; {_the_check_on_the_score(s)}",
        "Rate": f"{s['points_per_second']:,.0f} points/s",
        "Boards": f"{s['boards']:,}, {_percent(s['perfect_boards'], s['boards'])} perfect",
        "Requests": f"{s['requests_per_second']:,.0f}/s, {s['errors']:,} errors{latency}",
        "Strategy": f"{s['strategy']}. {s['strategy_reason']}".removesuffix(". "),
        "Limit": f"{s['limited_by']}. {s['limit_reason']}",
    }
    return labelled([*lines.items(), *(("Note", note) for note in s["notes"])], indent=10)
