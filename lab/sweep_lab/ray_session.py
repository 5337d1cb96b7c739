"""Starting or joining Ray. A local one listens on loopback only and contacts nothing else."""

import logging
import os
import secrets
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

# Ray reads these when it is imported, so nothing may import it before `ray_session`.
_QUIET = {
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` makes Ray upload the working folder
    "RAY_USAGE_STATS_ENABLED": "0",
}


def loopback_environment(home: Path) -> dict[str, str]:
    """The variables that keep a Ray started under them to this machine and to its own files."""
    # Only this file's existence stops the head from probing cloud metadata addresses.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        **_QUIET,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # the one switch that binds to 127.0.0.1
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
        "RAY_worker_niceness": "0",  # at Ray's +15, the server would outrank its clients
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_TMPDIR": str(home),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        "HOME": str(home),
    }


@contextmanager
def ray_session(address: str | None = None, cpus: int | None = None) -> Iterator[None]:
    """Join the cluster at `address`, or start a private Ray with `cpus` worker slots."""
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with _joined(address) if address else _started(cpus):
        signal.signal(signal.SIGTERM, on_sigterm)  # ray.init() installs one that exits at once
        yield


@contextmanager
def _started(cpus: int | None) -> Iterator[None]:
    # Under /tmp because Ray keeps Unix sockets here, and their paths must be short.
    with TemporaryDirectory(prefix="sf", dir="/tmp", ignore_cleanup_errors=True) as home:
        outside = os.environ.copy()
        os.environ.update(loopback_environment(Path(home)))
        import ray

        try:
            ray.init(
                address="local",
                num_cpus=cpus,
                include_dashboard=False,
                object_store_memory=256 * 2**20,
                logging_level=logging.ERROR,
                log_to_driver=False,
            )
            os.environ["HOME"] = outside.get("HOME", home)
            yield
        finally:
            ray.shutdown()
            os.environ.clear()
            os.environ.update(outside)


@contextmanager
def _joined(address: str) -> Iterator[None]:
    os.environ.update(_QUIET)
    import ray

    ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    try:
        yield
    finally:
        ray.shutdown()
