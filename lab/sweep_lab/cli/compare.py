"""`sweepfarm compare`"""

import json
import re
from pathlib import Path

import click

from sweep_core.errors import ExitCode, InputError
from sweep_lab.cli.options import Parsed, TypedPath, json_option

_RESULTS = TypedPath(exists=True)


def _share(text: str) -> float:
    """A bare 0.05 could mean either 5% or 0.05%, so the sign is required."""
    if not (match := re.fullmatch(r"([0-9]{1,4}(?:\.[0-9]+)?)\s*%|0", text.strip())):
        raise InputError(f"{text!r} is not a percentage; write it like 5%")
    return float(match[1] or 0) / 100


@click.command()
@click.argument("baseline", type=_RESULTS)
@click.argument("candidate", type=_RESULTS)
@click.option(
    "--tolerance",
    type=Parsed("percent", _share),
    default="5%",
    help="A loss up to this is no regression.",
)
@click.option(
    "--gate",
    "gates",
    metavar="FIGURE",
    multiple=True,
    help="A figure that can fail the comparison, like p99_ms; repeat it for more.  "
    "[default: a run's score and errors; all of a load test's]",
)
@click.option("--strict", is_flag=True, help="Also fail where noise could hide a regression.")
@click.option("--html", type=TypedPath(dir_okay=False), help="Write a page with charts.")
@json_option
def command(
    baseline: Path,
    candidate: Path,
    tolerance: float,
    gates: tuple[str, ...],
    strict: bool,
    html: Path | None,
    as_json: bool,
) -> ExitCode:
    """Say what changed between two results beyond noise.

    Each is the folder of an experiment, a run or a load test, or a folder of repeated runs.
    Exit code 4 means a regression, and 5 that the results cannot be judged.
    """
    from sweep_lab.comparison import compare
    from sweep_lab.comparison.printing import print_comparison

    comparison = compare(baseline, candidate, tolerance, gates)
    if html:
        from sweep_lab.reports.comparison import comparison_page
        from sweep_lab.reports.page import save_page

        save_page(comparison_page(comparison), html)
    if as_json:
        click.echo(json.dumps(comparison))
    else:
        print_comparison(comparison)
    if comparison["regressions"]:
        return ExitCode.THRESHOLD_FAILED
    if comparison["obstacles"] or (strict and comparison["unclear"]):
        return ExitCode.INVALID_RUN
    return ExitCode.DONE
