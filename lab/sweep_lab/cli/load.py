"""`sweepfarm load`"""

import csv
import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from sweep_core.errors import ExitCode, InputError
from sweep_lab.cli.options import SERVER_URL, json_option, out_option


@click.command()
@click.option(
    "--server",
    "servers",
    type=SERVER_URL,
    multiple=True,
    help="A server to test; repeat it for shards.  [default: starts its own]",
)
@click.option("--shards", type=click.IntRange(1, 1024), help="Shards of its own server.")
@click.option(
    "--profile",
    metavar="realistic|discovery|flood",
    help="How boards are played.  [default: realistic; flood with --find-capacity]",
)
@click.option(
    "--shape", metavar="steady|ramp|spike|soak", help="How the load varies.  [default: steady]"
)
@click.option(
    "--users", metavar="N", help="Closed model: users that each await their reply.  [default: 5]"
)
@click.option("--rate", metavar="R", help="Open model: requests a second, however slow the server.")
@click.option(
    "--duration",
    metavar="DURATION",
    help="[default: 30s; 10m for a soak; 4s for each step of --find-capacity]",
)
@click.option("--processes", metavar="N", help="Locust processes that send.  [default: 1]")
@click.option(
    "--threshold",
    metavar="CONDITION",
    multiple=True,
    help="Such as 'p99<80ms', 'hit.p50<40ms' or 'error_rate<0.1%'. Exit code 4 if one fails.",
)
@click.option(
    "--find-capacity", is_flag=True, help="Search for the highest rate that holds the thresholds."
)
@out_option
@json_option
def command(
    servers: tuple[str, ...], shards: int | None, out: Path | None, as_json: bool, **typed: object
) -> ExitCode:
    """Load-test the contest server with Locust."""
    from sweep_core.settings import load_settings
    from sweep_lab.display.progress import console, progress
    from sweep_lab.load import LoadOptions, run_load
    from sweep_lab.load.printing import print_summary
    from sweep_lab.results import result_folder, writing
    from sweep_lab.runtime.interrupts import stop_requests
    from sweep_lab.runtime.servers import local_server
    from sweep_lab.runtime.shards import resolve_shards

    options = LoadOptions.parse(typed)
    if servers and shards:
        raise InputError("--shards is for a server of its own; name each shard with --server")
    with result_folder(out, "load") as folder, ExitStack() as stack:
        urls = resolve_shards(servers)
        urls = urls or stack.enter_context(local_server(load_settings(), shards or 1)).urls
        with stop_requests() as stop, progress("Load test", options.expected_s) as report:
            summary = run_load(options, urls, report, stop)
        try:
            with writing():
                _save(summary, folder)
        finally:  # a full disk must not cost the figures too
            if as_json:
                click.echo(json.dumps(summary))
            else:
                print_summary(summary)

    console.print(f"Results   {folder}")

    from sweep_lab.reports import write_report  # last, so that the test never waits for matplotlib

    with writing():
        console.print(f"Report    {write_report(folder)}")
    if summary["interrupted"]:
        return ExitCode.INTERRUPTED
    if summary["lost_servers"]:
        return ExitCode.UNREACHABLE
    if not summary["valid"]:
        return ExitCode.INVALID_RUN
    return ExitCode.DONE if summary["passed"] else ExitCode.THRESHOLD_FAILED


def _save(summary: dict[str, Any], folder: Path) -> None:
    from sweep_lab.results import SUMMARY, write_result

    write_result(folder / SUMMARY, "load", summary)
    if rows := summary["timeline"]:
        with (folder / "timeline.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
