"""An experiment's summary as text for a terminal."""

from collections.abc import Mapping
from typing import Any

from sweep_lab.display.terminal import print_sentences, print_table
from sweep_lab.display.wording import number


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

    headings = ["setting", "trials", _heading(key), "95% interval", _heading(other), "limited by"]
    print_table(headings, map(row, summary["points"]), range(1, 5))
    warnings = [f"Warning: {each}" for each in summary["warnings"]]
    paragraphs = [each for each in (*summary["findings"].values(), warnings) if each]
    print_sentences([line for each in paragraphs for line in ("", *each)][1:])


def _heading(key: str) -> str:
    return key.replace("_per_second", "/s").replace("_ms", ", ms")
