"""How local processes show up in `sweepfarm monitor`: a file each, which Prometheus watches."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psutil


def targets_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "sweepfarm", "targets")


@contextmanager
def announce(job: str, address: str) -> Iterator[None]:
    """List `address`, a `host:port` or an HTTP URL, as a target of `job` for this block."""
    path = targets_folder() / f"{os.getpid()}-{uuid4().hex}.json"
    target = {"targets": [address.removeprefix("http://")], "labels": {"job": job}}
    # A home that cannot be written costs the monitor a target, and must not cost the run.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        forget_the_dead()
        path.with_suffix(".partial").write_text(json.dumps([target]), encoding="utf-8")
        path.with_suffix(".partial").replace(path)
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()


def forget_the_dead() -> None:
    """Remove the targets of processes that were killed before they could."""
    for path in targets_folder().glob("*-*.json"):
        owner = path.name.partition("-")[0]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            path.unlink(missing_ok=True)
