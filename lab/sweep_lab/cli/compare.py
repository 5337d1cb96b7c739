"""`sweepfarm compare`"""

from pathlib import Path

import click

from sweep_lab.cli.ci import GateCommand
from sweep_lab.cli.options import Parsed, TypedPath, json_option, print_result
from sweep_lab.comparison import compare, parse_tolerance
from sweep_lab.results.result import Result

_RESULTS = TypedPath(exists=True)


@click.command("compare", GateCommand)
@click.argument("baseline", type=_RESULTS)
@click.argument("candidate", type=_RESULTS)
@click.option(
    "--tolerance",
    type=Parsed("percent", parse_tolerance),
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
) -> Result:
    """Say what changed between two results beyond noise.

    Each is the folder of an experiment, a run or a load test, or a folder of repeated runs.
    Exit code 4 means a regression, and 5 that the results cannot be judged.
    """
    print_result(result := compare(baseline, candidate, tolerance, gates, strict, html), as_json)
    return result
