"""A mission's agents spread over Ray's CPUs, one squad to each."""

from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any

import ray
from ray.exceptions import RayError

from sweep_farm.hunter.squad import REPORT_EVERY_S, Mission, Squad, Tally

REMIND_EVERY_S = 15


def play_on_ray(
    mission: Mission, stopping: Callable[[], bool], say: Callable[[str], None]
) -> Iterator[Tally]:
    """The running tally, a few times a second, until every squad is done."""
    quotas = mission.quotas()
    size = min(len(quotas), max(int(ray.available_resources().get("CPU", 0)), 1))
    actor: Any = ray.remote(num_cpus=1)(Squad)
    squads = [actor.remote(mission, quotas[first::size]) for first in range(size)]
    starting = [squad.__ray_ready__.remote() for squad in squads]
    reminded = monotonic()
    while starting:
        if stopping():
            return
        if monotonic() - reminded > REMIND_EVERY_S:
            reminded = monotonic()
            say(f"Waiting for {len(starting)} of {size} Ray workers to find a free CPU and start")
        yield Tally()
        _, starting = ray.wait(starting, num_returns=len(starting), timeout=REPORT_EVERY_S)

    tallies = {squad: Tally() for squad in squads}
    playing = {squad.play.remote(stopping()): squad for squad in squads}
    while playing:
        for report in ray.wait(list(playing), timeout=REPORT_EVERY_S)[0]:
            squad = playing.pop(report)
            try:
                tallies[squad] = ray.get(report)
            except RayError as error:
                cause = str(error).strip().splitlines()[-1].strip()
                tallies[squad].error = f"a Ray worker failed before its last episode: {cause}"
                tallies[squad].is_final = True
            if not tallies[squad].is_final:
                playing[squad.play.remote(stopping())] = squad
        yield Tally.of(list(tallies.values()))
