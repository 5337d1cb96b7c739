"""The nodes that workers run on: the cores that each really has, and how much of them was used."""

import os
import platform
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, Self, TypedDict

from sweep_core.cores import allowed_cores, cpu_quotas, usable_cores

BUSY = 0.8  # of a core
_FULL = 0.9  # of all the cores at hand
_LONG_WAIT = 0.1  # of a worker's time
_EVEN = 0.9  # the mean worker's CPU over the busiest one's


class WorkerNode(NamedTuple):
    """A Ray node. Ray's `CPU` resource is only a number of places, so its cores are looked up.

    Attributes:
        cores: Those that its workers may run on, or its container's quota if that is less.
        core_group: The same for the nodes of one machine that draw on the same `cores`.
        machine: The same for nodes that share a kernel, and so its `machine_cores`.
    """

    name: str
    cores: float
    core_group: str
    machine: str
    machine_cores: int


def this_node(ray_id: str = "") -> WorkerNode:
    """Describe the node of this process, given Ray's id for it if it has one."""
    host = platform.node()
    container = (host, _text_of("/proc/self/cgroup")) if any(cpu_quotas()) else None
    return WorkerNode(
        name=f"{host} ({ray_id[:6]})" if ray_id else host,
        cores=usable_cores(),
        core_group=_digest((container, allowed_cores())),
        machine=_digest(_text_of("/proc/sys/kernel/random/boot_id") or host),
        machine_cores=os.cpu_count() or 1,
    )


def _text_of(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""


def _digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:8]


class NodeUse(TypedDict):
    """A `WorkerNode`, and what its workers used of it, as means over a whole measurement.

    Attributes:
        cores_used: By all its workers together.
        busiest_worker: That worker's share of a core.
        awaiting_a_core: The share of its workers' time in which they could run, but had no core.
        machine_busy: The busy share of all the machine's cores, whatever used them.
    """

    node: str
    workers: int
    cores: float
    cores_used: float
    busiest_worker: float
    awaiting_a_core: float
    machine_busy: float
    core_group: str
    machine: str
    machine_cores: int


@dataclass
class WorkerTime:
    """A stretch of `span_s` in one worker. `machine_s` is that times the machine's busy share."""

    span_s: float = 0
    cpu_s: float = 0
    awaiting_s: float = 0
    machine_s: float = 0


class NodeMeter:
    """Adds up workers' time, node by node."""

    def __init__(self) -> None:
        self._times = defaultdict[WorkerNode, dict[Hashable, WorkerTime]](dict)

    def add(self, node: WorkerNode, worker: Hashable, time: WorkerTime) -> None:
        total = self._times[node].setdefault(worker, WorkerTime())
        total.span_s += time.span_s
        total.cpu_s += time.cpu_s
        total.awaiting_s += time.awaiting_s
        total.machine_s += time.machine_s

    def use(self, elapsed_s: float) -> list[NodeUse]:
        return [
            _use_of(node, list(times.values()), elapsed_s)
            for node, times in sorted(self._times.items())
            if elapsed_s > 0
        ]


def _use_of(node: WorkerNode, times: list[WorkerTime], elapsed_s: float) -> NodeUse:
    # Each worker sees the whole machine, but only while it has work.
    longest = max(times, key=lambda each: each.span_s)
    return {
        "node": node.name,
        "workers": len(times),
        "cores": node.cores,
        "cores_used": round(sum(each.cpu_s for each in times) / elapsed_s, 4),
        "busiest_worker": round(max(each.cpu_s for each in times) / elapsed_s, 4),
        "awaiting_a_core": round(sum(t.awaiting_s for t in times) / len(times) / elapsed_s, 4),
        "machine_busy": round(longest.machine_s / (longest.span_s or 1), 4),
        "core_group": node.core_group,
        "machine": node.machine,
        "machine_cores": node.machine_cores,
    }


@dataclass(frozen=True)
class WorkerLoad:
    """What the workers of all nodes had and used.

    Attributes:
        cores: The most that they could use at one each. Nodes that share cores count them once.
        busy: The mean worker's share of a core. `busiest` is the greatest such share.
        awaiting: The share of their time in which they waited for a core.
        fullest: The busy share of the node or the machine that had the least to spare.
    """

    workers: int
    cores: float
    busy: float
    busiest: float
    awaiting: float
    fullest: float

    @classmethod
    def on(cls, nodes: Sequence[NodeUse]) -> Self:
        groups = defaultdict[tuple[str, str], list[NodeUse]](list)
        for node in nodes:
            groups[node["machine"], node["core_group"]].append(node)
        wanted, fullness = defaultdict[str, float](float), [n["machine_busy"] for n in nodes]
        for (machine, _), group in groups.items():
            wanted[machine] += min(sum(n["workers"] for n in group), group[0]["cores"])
            fullness.append(sum(n["cores_used"] for n in group) / group[0]["cores"])
        machine_cores = {n["machine"]: n["machine_cores"] for n in nodes}
        workers = sum(n["workers"] for n in nodes)
        return cls(
            workers=workers,
            cores=sum(min(cores, machine_cores[machine]) for machine, cores in wanted.items()),
            busy=sum(n["cores_used"] for n in nodes) / workers,
            busiest=max(n["busiest_worker"] for n in nodes),
            awaiting=sum(n["awaiting_a_core"] * n["workers"] for n in nodes) / workers,
            fullest=min(max(fullness), 1),
        )

    @property
    def outnumbers_cores(self) -> bool:
        return self.workers > self.cores

    @property
    def waits_for_cores(self) -> bool:
        return self.awaiting >= _LONG_WAIT

    @property
    def fills_cores(self) -> bool:
        return self.fullest >= _FULL

    @property
    def is_uneven(self) -> bool:
        """Whether some workers had too little to do while another had all that it could."""
        return self.busiest >= BUSY and self.busy < _EVEN * min(self.busiest, 1)
