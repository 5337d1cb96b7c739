"""The worker actors. They outlast a contest, so that a sweep pays for their start once."""

from dataclasses import dataclass, field
from typing import Any

import ray

from sweep_farm.contest.worker import Holdings, Worker

# A whole CPU each, which is the demand that an autoscaler sees. No restarts by Ray: they would
# hide a death, and with it the boards that need checking in.
_RemoteWorker = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(Worker)


@dataclass(eq=False)
class Member:
    """`ticket` and `holdings` are how its boards are found if it dies."""

    actor: Any = field(default_factory=_RemoteWorker.remote)
    ticket: str = ""
    holdings: Holdings = field(default_factory=dict)


class Crew:
    def __init__(self) -> None:
        self.members: list[Member] = []

    def resize(self, workers: int) -> None:
        """Returns at once; Ray places new workers as CPUs come free."""
        for surplus in self.members[workers:]:
            self.dismiss(surplus)
        while len(self.members) < workers:
            self.hire()

    def hire(self) -> Member:
        self.members.append(Member())
        return self.members[-1]

    def dismiss(self, member: Member) -> None:
        if member in self.members:
            self.members.remove(member)
            ray.kill(member.actor)
