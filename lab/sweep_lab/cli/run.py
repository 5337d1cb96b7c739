"""`sweepfarm run`"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from sweep_core.errors import ExitCode, InputError
from sweep_lab.cli.options import (
    DURATION,
    PORT,
    SERVER_URL,
    WORKERS,
    json_option,
    out_option,
    ray_address_option,
    solver_option,
    strategy_option,
)

_EXIT_CODES = {
    "interrupted": ExitCode.INTERRUPTED,
    "server lost": ExitCode.UNREACHABLE,
    "workers lost": ExitCode.FAILED,
}


@click.command()
@click.option(
    "--server",
    "servers",
    type=SERVER_URL,
    multiple=True,
    help="A server to play; repeat it for shards.  [default: one of its own]",
)
@ray_address_option
@click.option("--workers", type=WORKERS, help="Ray actors.  [default: by the CPUs at hand]")
@click.option(
    "--min-workers",
    type=WORKERS,
    help="Begin with this many; the rest join as they are placed.  [default: all that fit]",
)
@click.option(
    "--boards",
    type=click.IntRange(min=1),
    help="Boards outstanding, over all workers.  [default: the server's cap]",
)
@strategy_option
@solver_option
@click.option("--duration", "duration_s", type=DURATION, default="10m", help="Like 30, 30s or 10m.")
@click.option("--shards", type=click.IntRange(1, 1024), default=1, help="Of its own server.")
@click.option(
    "--connections",
    type=click.IntRange(min=8),
    help="The most to each shard.  [default: what the server can take, or 1000 if it does not say]",
)
@click.option("--metrics-host", default="127.0.0.1", help="Where Prometheus scrapes the farm.")
@click.option("--metrics-port", type=PORT, default=0, help="0 takes a free one.")
@out_option
@json_option
def command(
    servers: tuple[str, ...],
    ray_address: str | None,
    metrics_host: str,
    metrics_port: int,
    out: Path | None,
    as_json: bool,
    **options: Any,
) -> ExitCode:
    """Play the contest with a farm of Ray workers.

    Without --server it starts a server, set by the LATENCY__*, BOARD__* and APP__* variables.
    Without --ray-address it starts a Ray of its own, on loopback.
    """
    import uvloop

    from sweep_core.settings import load_settings
    from sweep_farm.driver.servers import ask_settings
    from sweep_farm.driver.state import RunState
    from sweep_farm.tuning import check_strategy
    from sweep_lab.contest import RunOptions, contest_stage
    from sweep_lab.display.progress import console
    from sweep_lab.results import result_folder, writing
    from sweep_lab.run_record import RunRecord
    from sweep_lab.runtime.interrupts import stop_requests
    from sweep_lab.runtime.servers import shard_settings
    from sweep_lab.runtime.shards import resolve_shards
    from sweep_lab.scoreboard import describe, scoreboard

    run = RunOptions(**options)
    with redirect_stdout(sys.stderr):  # a user's file may print as it loads
        check_strategy(run.strategy, run.solver)
    if servers and run.shards > 1:
        raise InputError("--shards is for the run's own server; repeat --server for yours")
    urls = resolve_shards(servers)
    settings = uvloop.run(ask_settings(urls)) if urls else load_settings()
    shard_settings(settings, run.shards)

    with result_folder(out, "run") as folder, stop_requests() as stop:
        record = RunRecord(folder)
        console.print(f"{'Joining' if ray_address else 'Starting'} Ray and its workers...")
        with contest_stage(ray_address, run.workers, (metrics_host, metrics_port)) as stage:
            with scoreboard() as show:

                def watch(standing: RunState) -> None:
                    record.note(standing)
                    show(standing)

                summary = stage.play(run, settings, urls, stop=stop, watch=watch)
            for traceback in summary["tracebacks"]:
                console.print(f"The strategy raised:\n{traceback}")
            click.echo(json.dumps(summary) if as_json else describe(summary))
            with writing():
                record.close(summary)

    console.print(f"Results   {folder}")

    from sweep_lab.reports import write_report  # last, so that play never waits for matplotlib

    with writing():
        console.print(f"Report    {write_report(folder)}")
    if summary["status"] in _EXIT_CODES:
        return _EXIT_CODES[summary["status"]]
    if summary["tracebacks"]:
        return ExitCode.FAILED
    return ExitCode.DONE if summary["boards"] else ExitCode.INVALID_RUN
