"""How many cores this process can keep busy."""

import os
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path


def local_cores() -> int:
    """`usable_cores`, rounded up."""
    return ceil(usable_cores())


def usable_cores() -> float:
    """The number of cores that we may run on, or a container's CPU quota if that is less."""
    return min([len(allowed_cores()), *cpu_quotas()])


def allowed_cores() -> list[int]:
    """The numbers of the cores that we may run on."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def cpu_quotas(root: Path = Path("/")) -> Iterator[float]:
    """The quotas, in cores, of this process's control group and of those above it."""
    try:
        memberships = (root / "proc/self/cgroup").read_text(errors="replace").splitlines()
    except OSError:
        return
    for line in memberships:
        _, controllers, group = line.split(":", 2)
        if not controllers:
            mount, files = root / "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):  # version 1
            mount, files = root / "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        own = Path(group.lstrip("/"))
        for each in (own, *own.parents):
            with suppress(OSError, ValueError):  # no such group in a container, or "max"
                text = " ".join((mount / each / name).read_text() for name in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield quota / period
