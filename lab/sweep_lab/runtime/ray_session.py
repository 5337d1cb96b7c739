"""Starts or joins Ray. A local one listens on loopback only and contacts nothing else."""

import logging
import os
import secrets
import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import current_thread, main_thread
from urllib.parse import urlsplit

import psutil

from sweep_core.addresses import parse_server_url
from sweep_core.errors import InputError, UnreachableError
from sweep_core.files import user_cache
from sweep_lab.runtime.ray_internals import keep_ray_off_stdout, local_cluster_address
from sweep_lab.runtime.reaper import reaper

_USUAL_PORTS = {"": 6379, "ray": 10001}
_CONNECT_TIMEOUT_S = 5
# One for all sessions, since Ray keeps the first token that a process gives it.
_TOKEN = secrets.token_hex(32)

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
        # Ray's metrics go by gRPC, which would send even loopback traffic to an HTTP proxy.
        "no_grpc_proxy": "127.0.0.1,localhost",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _TOKEN,
        "RAY_TMPDIR": str(home),
        "XDG_CACHE_HOME": str(user_cache()),
        "HOME": str(home),
    }


@contextmanager
def ray_session(address: str | None = None, cpus: int | None = None) -> Iterator[None]:
    """Join the cluster at `address`, or start a private Ray with `cpus` worker slots."""
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with ExitStack() as session:
        # ray.init() installs a SIGTERM handler that exits at once.
        try:
            session.enter_context(_joined(address) if address else _started(cpus))
        except SystemExit:
            raise KeyboardInterrupt from None
        if current_thread() is main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)
        yield


@contextmanager
def _started(cpus: int | None) -> Iterator[None]:
    # Under /tmp because Ray keeps Unix sockets here, and their paths must be short.
    with (
        TemporaryDirectory(prefix="sf", dir="/tmp", ignore_cleanup_errors=True) as home,
        ExitStack() as afterwards,
    ):
        outside, earlier = os.environ.copy(), _descendants()
        os.environ.update(loopback_environment(Path(home)))
        import ray

        keep_ray_off_stdout()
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
            afterwards.enter_context(reaper(home, _descendants() - earlier))
            yield
        finally:
            ray.shutdown()
            os.environ.clear()
            os.environ.update(outside)


def _descendants() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))


@contextmanager
def _joined(typed: str) -> Iterator[None]:
    os.environ.update(_QUIET)
    address = _checked_address(typed)
    import ray

    keep_ray_off_stdout()
    try:
        ray.init(address=address, logging_level=logging.CRITICAL, log_to_driver=False)
    except Exception as error:
        cause = " ".join(str(error).split())
        raise UnreachableError(f"cannot join the Ray cluster at {address}: {cause}") from None
    try:
        yield
    finally:
        ray.shutdown()


def _checked_address(typed: str) -> str:
    """Complete an address and connect to it once: Ray would retry a dead one for minutes."""
    if (text := typed.strip().lower().rstrip("/")) == "auto":
        try:
            text = local_cluster_address()
        except ConnectionError:
            raise UnreachableError("no Ray cluster runs here; give the head's host:port") from None
    scheme, _, head = text.rpartition("://")
    if scheme not in _USUAL_PORTS:
        raise InputError(f"{typed!r} is not a Ray address; use auto, host:port or ray://host:port")
    parts = urlsplit(parse_server_url(head))
    port = parts.port or _USUAL_PORTS[scheme]
    try:
        with socket.create_connection((parts.hostname, port), _CONNECT_TIMEOUT_S):
            return text if parts.port else f"{text}:{port}"
    except (OSError, UnicodeError) as error:
        raise UnreachableError(f"cannot reach a Ray cluster at {text}: {error}") from None
