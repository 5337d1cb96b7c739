"""Running a Mine Hunter host or its agents from a terminal."""

from contextlib import ExitStack
from time import monotonic
from typing import Any

import uvloop

from sweep_core.errors import InputError
from sweep_core.file_limit import raise_file_limit
from sweep_core.game.geometry import Shape
from sweep_core.intervals import wilson_interval
from sweep_farm.hunter.squad import Mission, Tally, play_here
from sweep_lab.exporter import exporting
from sweep_lab.interrupts import stop_requests
from sweep_lab.progress import PLAIN_LINE_EVERY_S, console, progress
from sweep_lab.ray_session import ray_session
from sweep_server.hosting import listen
from sweep_server.hunter.host import Host
from sweep_server.hunter.scoreboard import RECENT_EPISODES, Scoreboard

FAULTS_A_REPORT = 5


def host_agents(
    shape: Shape, address: str, port: int, metrics_port: int, seed: int | None, idle_s: float
) -> dict[str, Any]:
    """Host until Ctrl-C or SIGTERM, and return the totals."""
    commentary = _Commentary()
    host = Host(shape, seed=seed, idle_timeout_s=idle_s, on_fault=commentary.fault)
    with (
        listen(address, port) as listener,
        exporting(host.scoreboard, "hunter", address, metrics_port) as metrics_url,
        stop_requests() as stop,
    ):
        console.print(f"Hosting {shape} boards at {address} port {listener.getsockname()[1]}")
        console.print(f"Metrics: {metrics_url}  (Ctrl-C stops)")

        def keep_going() -> bool:
            commentary.tick(host.scoreboard)
            return not stop

        uvloop.run(host.serve(listener, keep_going))
    seen = host.scoreboard
    return {
        **_record(str(shape), seen.episodes, seen.wins, seen.moves),
        "abandoned": seen.abandoned,
        "disconnects": seen.endings,
    }


def hunt(mission: Mission, ray_address: str | None = None) -> dict[str, Any]:
    """Play the mission out, or up to Ctrl-C or a failure, and return the totals."""
    raise_file_limit()
    agents, tally = len(mission.quotas()), Tally()
    with stop_requests() as stop, ExitStack() as stack:
        if agents > 1 or ray_address:
            stack.enter_context(ray_session(ray_address))
            from sweep_farm.hunter.on_ray import play_on_ray
            from sweep_lab.cluster import cluster_cpus

            if not cluster_cpus().at_most:
                raise InputError(f"the Ray cluster at {ray_address} has no CPUs for agents")
            tallies = play_on_ray(mission)
        else:
            tallies = play_here(mission)
        report = stack.enter_context(progress("Playing", mission.episodes))
        for tally in tallies:
            report(tally.episodes, f"{tally.wins / max(tally.episodes, 1):.1%} won")
            if stop:
                break
    return {
        **_record(tally.board, tally.episodes, tally.wins, tally.moves),
        "agents": agents,
        "duration_s": tally.duration_s,
        "moves_per_second": tally.moves / tally.duration_s if tally.duration_s else 0.0,
        "interrupted": not tally.is_final,
        "error": tally.error,
    }


def describe(result: dict[str, Any]) -> str:
    if not result["episodes"]:
        return "No episode was finished."
    low, high = result["interval"]
    speed = f", {result['moves_per_second']:,.0f} a second" if "duration_s" in result else ""
    abandoned = f"; {result['abandoned']:,} abandoned" if result.get("abandoned") else ""
    return (
        f"Won {result['wins']:,} of {result['episodes']:,} episodes on {result['board']}: "
        f"{result['win_rate']:.2%} (95% interval {low:.2%} to {high:.2%}){abandoned}\n"
        f"{result['moves']:,} moves{speed}"
    )


def _record(board: str | None, episodes: int, wins: int, moves: int) -> dict[str, Any]:
    return {
        "board": board,
        "episodes": episodes,
        "wins": wins,
        "win_rate": wins / episodes if episodes else None,
        "interval": wilson_interval(wins, episodes),
        "moves": moves,
    }


class _Commentary:
    """The running win rate, and a few of the faults: no peer can flood the log."""

    def __init__(self) -> None:
        self._printed_at = monotonic()
        self._moves = self._faults = 0

    def fault(self, message: str) -> None:
        self._faults += 1
        if self._faults <= FAULTS_A_REPORT:
            console.print(message)

    def tick(self, seen: Scoreboard) -> None:
        if (elapsed_s := monotonic() - self._printed_at) < PLAIN_LINE_EVERY_S:
            return
        if self._faults > FAULTS_A_REPORT:
            console.print(f"dropped {self._faults - FAULTS_A_REPORT:,} more")
        if seen.episodes and seen.moves > self._moves:
            console.print(
                f"won {seen.wins / seen.episodes:.1%} of {seen.episodes:,} episodes, "
                f"{seen.recent_win_rate:.1%} of the last {min(seen.episodes, RECENT_EPISODES):,}; "
                f"{seen.agents:,} connected, {(seen.moves - self._moves) / elapsed_s:,.0f} moves/s"
            )
        self._printed_at, self._moves, self._faults = monotonic(), seen.moves, 0
