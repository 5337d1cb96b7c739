"""A comparison as rows and sentences, for a terminal or a page."""

from collections.abc import Mapping
from typing import Any

from sweep_lab.comparison.verdicts import Verdict
from sweep_lab.display.terminal import print_sentences, print_table
from sweep_lab.display.wording import counted, number

HEADINGS = ("setting", "figure", "verdict", "runs", "baseline", "candidate", "change", "interval")


def row_of(change: Mapping[str, Any]) -> list[str]:
    old, new, verdict = change["baseline"], change["candidate"], change["verdict"]

    def relative(amount: float) -> str:
        return f"{amount / abs(old):+,.1%}" if old else f"{amount:+,.3g}"

    shown = verdict.upper() if change["gated"] and verdict == Verdict.WORSE else verdict
    return [
        change["setting"],
        change["metric"],
        shown if change["gated"] else f"{shown} (no gate)",
        " : ".join(map(str, change["runs"])),
        number(old),
        number(new),
        "-" if old is None or new is None else relative(new - old),
        " to ".join(map(relative, change["interval"])) if change["interval"] else "-",
    ]


def conclusion(comparison: Mapping[str, Any]) -> str:
    tolerance = f"{100 * comparison['tolerance']:g}%"
    if worse := comparison["regressions"]:
        return f"Regression in {counted(worse, 'figure')}: beyond noise, and by over {tolerance}"
    if comparison["obstacles"]:
        return "These results cannot be judged"
    if unclear := comparison["unclear"]:
        return (
            f"No regression shown, but in {counted(unclear, 'figure')} the noise could hide a loss "
            f"of over {tolerance}"
        )
    return f"No regression of over {tolerance}"


def print_comparison(comparison: Mapping[str, Any]) -> None:
    if rows := [row_of(change) for change in comparison["changes"]]:
        first = 0 if any(row[0] for row in rows) else 1
        print_table(HEADINGS[first:], (row[first:] for row in rows), range(3 - first, 8 - first))
    print_sentences([*comparison["notes"], *comparison["obstacles"], f"{conclusion(comparison)}."])
