"""Running agents, here or on Ray, with progress."""

from contextlib import ExitStack
from typing import Any

from sweep_core.errors import InputError
from sweep_core.file_limit import raise_file_limit
from sweep_farm.hunter.squad import Mission, Tally, play_here
from sweep_lab.display.progress import console, progress
from sweep_lab.hunter.record import record
from sweep_lab.runtime.interrupts import stop_requests
from sweep_lab.runtime.ray_session import ray_session


def hunt(mission: Mission, ray_address: str | None = None) -> dict[str, Any]:
    """Play the mission out, or up to Ctrl-C or a failure, and return the totals."""
    raise_file_limit()
    agents, tally = len(mission.quotas()), Tally()
    with stop_requests() as stop, ExitStack() as stack:
        if agents > 1 or ray_address:
            stack.enter_context(ray_session(ray_address))
            from sweep_farm.hunter.on_ray import play_on_ray
            from sweep_lab.runtime.cluster import cluster_cpus

            if not cluster_cpus().at_most:
                raise InputError(f"the Ray cluster at {ray_address} has no CPUs for agents")
            tallies = play_on_ray(mission, lambda: bool(stop), console.print)
        else:
            tallies = play_here(mission, lambda: bool(stop))
        report = stack.enter_context(progress("Playing", mission.episodes))
        for tally in tallies:
            report(tally.episodes, f"{tally.wins / max(tally.episodes, 1):.1%} won")
            if stop.urgent:
                break
    return {
        **record(tally.board, tally.episodes, tally.wins, tally.moves),
        "agents": agents,
        "duration_s": tally.duration_s,
        "moves_per_second": tally.moves / tally.duration_s if tally.duration_s else 0.0,
        "interrupted": bool(stop) and tally.episodes < mission.episodes,
        "error": tally.error,
    }
