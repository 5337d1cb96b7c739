"""How local processes show up in `sweepfarm monitor`: a file each, in Prometheus's SD format."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import msgspec
import psutil


class Target(NamedTuple):
    job: str
    address: str


class _Group(msgspec.Struct):
    targets: list[str]
    labels: dict[str, str] = {}


def targets_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "sweepfarm", "targets")


@contextmanager
def announce(job: str, address: str) -> Iterator[None]:
    """List `address`, a `host:port` or an HTTP URL, as a target of `job` for this block."""
    path = targets_folder() / f"{os.getpid()}-{uuid4().hex}.json"
    group = _Group([address.removeprefix("http://")], {"job": job})
    # A home that cannot be written costs the monitor a target, and must not cost the run.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        forget_the_dead()
        path.with_suffix(".partial").write_bytes(msgspec.json.encode([group]))
        path.with_suffix(".partial").replace(path)
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()


def announced() -> set[Target]:
    targets: set[Target] = set()
    with suppress(OSError):
        forget_the_dead()
    for path in targets_folder().glob("*.json"):
        with suppress(OSError, msgspec.DecodeError):  # its owner has just left, or it is not ours
            for group in msgspec.json.decode(path.read_bytes(), type=list[_Group]):
                job = group.labels.get("job", path.stem)
                targets.update(Target(job, address) for address in group.targets)
    return targets


def forget_the_dead() -> None:
    """Remove the targets of processes that were killed before they could."""
    for path in targets_folder().glob("*-*.json"):
        owner = path.name.partition("-")[0]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            path.unlink(missing_ok=True)
