"""`sweepfarm report`"""

import json
from pathlib import Path

import click

from sweep_lab.cli.options import Parsed, TypedPath, json_option
from sweep_lab.experiments.plan_file import parse_target
from sweep_lab.experiments.result import rebuild_report


@click.command()
@click.argument("folder", metavar="DIR", type=TypedPath(exists=True))
@click.option("--png", is_flag=True, help="Also save each chart as a picture, in DIR/charts.")
@click.option(
    "--target",
    type=Parsed("rate", parse_target),
    help="A new target for an experiment, like 3000/s or 1.8M/10m.",
)
@json_option
def command(folder: Path, png: bool, target: float | None, as_json: bool) -> None:
    """Rebuild the report.html of a run, load test, bench, prediction or experiment."""
    report = rebuild_report(
        folder if folder.is_dir() else folder.parent, pictures=png, target=target
    )
    click.echo(json.dumps({"report": str(report)}) if as_json else report)
