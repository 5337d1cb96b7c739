"""A mission's agents spread over Ray's CPUs, one squad to each."""

from collections.abc import Callable, Iterator
from typing import Any

import ray
from ray.exceptions import RayActorError

from sweep_farm.hunter.squad import REPORT_EVERY_S, Mission, Squad, Tally


def play_on_ray(mission: Mission, stopping: Callable[[], bool]) -> Iterator[Tally]:
    """The running tally, a few times a second, until every squad is done."""
    quotas = mission.quotas()
    size = min(len(quotas), max(int(ray.available_resources().get("CPU", 0)), 1))
    actor: Any = ray.remote(num_cpus=1)(Squad)
    squads = [actor.remote(mission, quotas[first::size]) for first in range(size)]
    starting = [squad.__ray_ready__.remote() for squad in squads]
    while starting:
        if stopping():
            return
        yield Tally()
        _, starting = ray.wait(starting, num_returns=len(starting), timeout=REPORT_EVERY_S)

    tallies = {squad: Tally() for squad in squads}
    playing = {squad.play.remote(stopping()): squad for squad in squads}
    while playing:
        for report in ray.wait(list(playing), timeout=REPORT_EVERY_S)[0]:
            squad = playing.pop(report)
            try:
                tallies[squad] = ray.get(report)
            except RayActorError:
                tallies[squad].error, tallies[squad].is_final = "a Ray worker died", True
            if not tallies[squad].is_final:
                playing[squad.play.remote(stopping())] = squad
        yield Tally.of(list(tallies.values()))
