"""`sweepfarm replay`"""

import json
from pathlib import Path

import click

from sweep_lab.cli.options import TypedPath, json_option
from sweep_lab.display.wording import counted


@click.group()
def command() -> None:
    """Check a replay saved from the arcade."""


@command.command()
@click.argument("file", type=TypedPath())
@click.option("--seal", metavar="HASH", help="Also require this seal, as the arcade shows it.")
@json_option
def verify(file: Path, seal: str | None, as_json: bool) -> None:
    """Play FILE again from its seeds, and refuse it (exit code 1) if it has been altered."""
    import msgspec

    from sweep_arcade import replays

    replay = replays.read_replay(file)
    try:
        replays.verify(replay)
        if seal is not None and seal.strip().lower() != replay.seal:
            raise replays.AlteredReplay(f"its seal is {replay.seal}, not the one given")
    except replays.AlteredReplay as error:
        raise replays.AlteredReplay(f"{file} does not verify: {error}") from None
    terms, result = replay.terms, replay.result
    if as_json:
        facts = msgspec.to_builtins(terms) | msgspec.to_builtins(result)
        counts = {"events": len(replay.events), "seal": replay.seal}
        click.echo(json.dumps({"verified": True, **facts, **counts}))
        return
    game = f"race against {terms.opponent}" if terms.opponent else "classic game"
    events = counted(len(replay.events), "event")
    click.echo(f"Verified: {terms.player!r}, {terms.board} {game}, {events}")
    click.echo(
        f"Result:   {result.outcome} ({result.reason}) at {result.duration_ms / 1000:.3f} s, "
        + (f"unranked because {result.unranked}" if result.unranked else "ranked")
    )
    click.echo(f"Seal:     {replay.seal}")
