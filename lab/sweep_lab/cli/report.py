"""`sweepfarm report`"""

import json
from pathlib import Path

import click

from sweep_lab.cli.options import TypedPath, json_option


@click.command()
@click.argument("folder", metavar="DIR", type=TypedPath(exists=True))
@click.option("--png", is_flag=True, help="Also save each chart as a picture, in DIR/charts.")
@json_option
def command(folder: Path, png: bool, as_json: bool) -> None:
    """Rebuild the report.html of a run, load test or experiment from its files."""
    from sweep_lab.reports import write_report

    report = write_report(folder if folder.is_dir() else folder.parent, pictures=png)
    click.echo(json.dumps({"report": str(report)}) if as_json else report)
