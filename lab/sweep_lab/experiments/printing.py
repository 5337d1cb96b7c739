"""An experiment's summary, or a comparison, as text for a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table

from sweep_lab.wording import number


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], figures: range) -> None:
    """The columns in `figures` are set to the right."""
    table = Table(*headings, box=None, pad_edge=False)
    for column in figures:
        table.columns[column].justify = "right"
    for row in rows:
        table.add_row(*row)
    # Wide, so that a figure is never cut short.
    Console(markup=False, highlight=False, emoji=False, width=1000).print(table, "")


def print_experiment(summary: Mapping[str, Any]) -> None:
    key = summary["metric"]
    other = "requests_per_second" if key == "p99_ms" else "p99_ms"

    def row(point: Mapping[str, Any]) -> list[str]:
        value = point.get(key, {})
        return [
            point["label"],
            str(point["trials"]),
            number(value.get("mean")),
            " to ".join(map(number, value.get("interval") or [None])),
            number(point.get(other, {}).get("mean")),
            point["limited_by"] or "",
        ]

    headings = ["setting", "trials", key, "95% interval", other, "limited by"]
    print_table(headings, map(row, summary["points"]), range(1, 5))
    warnings = [f"Warning: {each}" for each in summary["warnings"]]
    print(
        "\n\n".join(
            "\n".join(lines) for lines in (*summary["findings"].values(), warnings) if lines
        )
    )
