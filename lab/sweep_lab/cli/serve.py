"""`sweepfarm serve`"""

import re
import signal
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from sweep_core.errors import InputError, SweepfarmError
from sweep_lab.cli.options import PORT, Parsed

if TYPE_CHECKING:
    from sweep_core.settings import Settings

MAX_SHARDS = 1024


def _parse_shard(text: str) -> int:
    if not (match := re.fullmatch(r"(?:.+-)?([0-9]{1,9})", text.strip())):
        raise InputError(f"{text!r} is neither a number from 0 nor a name that ends in one")
    return int(match[1])


@click.command()
@click.option("--host", default="127.0.0.1", help="Address to listen on; 0.0.0.0 for all.")
@click.option("--port", type=PORT, default=8000, help="The first shard's port; 0 for free ones.")
@click.option(
    "--shards",
    type=click.IntRange(1, MAX_SHARDS),
    default=1,
    help="Independent processes, on consecutive ports, that divide the boards and handlers.",
)
@click.option(
    "--shard",
    type=Parsed("index", _parse_shard),
    help="Run only this one of the shards, on --port: a number from 0, or a name like server-2.",
)
@click.option(
    "--schedule", metavar="FILE", help="A TOML file of changes to the settings over time."
)
def command(host: str, port: int, shards: int, shard: int | None, schedule: str | None) -> None:
    """Run the contest server.

    Its settings are the LATENCY__*, ERRORS__*, BOARD__* and APP__* variables, from the environment
    or .env.
    """
    from sweep_core.shards import shard_settings
    from sweep_lab.inputs.variables import schedule_from, settings_with

    settings = settings_with({}, () if schedule is None else schedule_from(schedule))
    if shard is None and shards > 1:
        _supervise(settings, shards, host, port)
    elif (shard or 0) < shards:
        _serve_here(shard_settings(settings, shards)[shard or 0], host, port)
    else:
        raise InputError(f"--shard is 0 to {shards - 1} with --shards {shards}, not {shard}")


def _serve_here(settings: "Settings", host: str, port: int) -> None:
    from sweep_lab.runtime.targets import announce
    from sweep_server.contest.app import create_app
    from sweep_server.contest.serving import serve
    from sweep_server.hosting import listen, url_of

    with listen(host, port) as listener, announce("server", url_of(listener)):
        _print_banner(settings, [url_of(listener)])
        serve(create_app(settings), listener)


def _supervise(settings: "Settings", shards: int, host: str, port: int) -> None:
    from sweep_lab.runtime.servers import local_server

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with local_server(settings, shards, host, port) as server:
        shards_at, lost = dict(zip(server.urls, server.processes, strict=True)), list[str]()
        with suppress(KeyboardInterrupt):
            _print_banner(settings, server.urls)
            while not lost:
                time.sleep(0.2)
                lost = [url for url, process in shards_at.items() if process.poll() is not None]
        for process in server.processes:
            process.terminate()
        for process in server.processes:
            process.wait()
    if lost:
        raise SweepfarmError(f"the shard at {lost[0]} died, so the others were stopped")


def _print_banner(settings: "Settings", urls: list[str]) -> None:
    boards = f"{settings.shape} boards, {settings.max_boards} at a time"
    click.echo(f"Serving {boards}, at {' '.join(urls)}", err=True)
    if settings.schedule:
        click.echo("The schedule starts with the first game request.", err=True)
    click.echo(f"API docs: {urls[0]}/docs  (Ctrl-C stops)", err=True)
