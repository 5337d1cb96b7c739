"""How local processes show up in `sweepfarm monitor`: a file each, in Prometheus's SD format."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import msgspec
import psutil

from sweep_core.files import user_cache


class Target(NamedTuple):
    job: str
    address: str


class _TargetGroup(msgspec.Struct):
    targets: list[str]
    labels: dict[str, str] = {}


def targets_folder() -> Path:
    return user_cache() / "sweepfarm" / "targets"


@contextmanager
def announce(job: str, address: str) -> Iterator[None]:
    """List `address`, a `host:port` or an HTTP URL, as a target of `job` for this block."""
    path = targets_folder() / f"{os.getpid()}-{uuid4().hex}.json"
    group = _TargetGroup([address.removeprefix("http://")], {"job": job})
    # A home that cannot be written costs the monitor a target, and must not cost the run.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        remove_stale_targets()
        path.with_suffix(".partial").write_bytes(msgspec.json.encode([group]))
        path.with_suffix(".partial").replace(path)
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()


def announced() -> set[Target]:
    """Every listed target: ours, and any that the user has listed by hand."""
    targets: set[Target] = set()
    with suppress(OSError):
        remove_stale_targets()
    for path in targets_folder().glob("*.json"):
        try:
            groups = msgspec.json.decode(path.read_text("utf-8-sig"), type=list[_TargetGroup])
        except FileNotFoundError:  # its owner has just left
            continue
        except (OSError, UnicodeError, RecursionError, msgspec.DecodeError) as error:
            _warn_once(f"Ignoring {path}: {error}")
            continue
        for group in groups:
            job = group.labels.get("job", "server").strip().lower()
            addresses = (each.strip().lower().removeprefix("http://") for each in group.targets)
            targets.update(Target(job, address.rstrip("/")) for address in addresses)
    return targets


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


def remove_stale_targets() -> None:
    """Remove the targets of processes that were killed before they could."""
    for path in targets_folder().glob("*-*.json"):
        owner = path.name.partition("-")[0]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            path.unlink(missing_ok=True)
