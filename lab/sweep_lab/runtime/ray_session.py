"""Starts or joins Ray. A local one listens on loopback only and contacts nothing else."""

import logging
import os
import secrets
import signal
import socket
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import current_thread, main_thread
from urllib.parse import urlsplit

from sweep_core.addresses import parse_server_url
from sweep_core.cores import local_cores
from sweep_core.errors import InputError, SweepfarmError, UnreachableError
from sweep_core.files import user_cache
from sweep_lab.runtime.ray_internals import (
    job_without_local_imports,
    keep_ray_off_stdout,
    let_client_calls_be_abandoned,
    local_cluster_address,
    private_ray_settings,
)
from sweep_lab.runtime.reaper import reaper

_USUAL_PORTS = {"": 6379, "ray": 10001}
_CONNECT_TIMEOUT_S = 5
# For each ray:// client the head forks a process, which a race in gRPC kills about one time in
# fifteen (ray-project/ray#63202). Nothing of ours has begun by then, so it is safe to ask again.
_JOIN_ATTEMPTS = 5
# One for all sessions, since Ray keeps the first token that a process gives it.
_TOKEN = secrets.token_hex(32)

# Ray's Unix sockets lie some 70 bytes below its folder, and macOS allows their paths 103.
_LONGEST_TEMP_FOLDER = 22

# Ray reads these when it is imported.
_QUIET = {
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` makes Ray upload the working folder
    "RAY_USAGE_STATS_ENABLED": "0",
}
# At Ray's +15, a server would outrank its clients, and inflate their timings.
_NOT_NICE = {"RAY_worker_niceness": "0"}
_ONLY_WHILE_STARTING = {
    # Ray would start a Python process for each CPU, needed or not.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "PYTHONSAFEPATH": "1",  # Ray's own helpers would import from the working folder
}


def loopback_environment(home: Path) -> dict[str, str]:
    """The variables that keep a Ray started under them to this machine and to its own files."""
    # Only this file's existence stops the head from probing cloud metadata addresses.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        **_QUIET,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # the one switch that binds to 127.0.0.1
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
        **_NOT_NICE,
        # Ray's metrics go by gRPC, which would send even loopback traffic to an HTTP proxy.
        "no_grpc_proxy": "127.0.0.1,localhost",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _TOKEN,
        "RAY_TMPDIR": str(home),
        "XDG_CACHE_HOME": str(user_cache()),
        "HOME": str(home),
    }


def check_working_folder() -> None:
    """Refuse a working folder that has been deleted, in which Ray cannot start."""
    try:
        Path.cwd()
    except OSError:
        raise InputError("the working folder no longer exists; cd to another") from None


@contextmanager
def ray_session(address: str | None = None, cpus: int | None = None) -> Iterator[None]:
    """Join the cluster at `address`, or start a private Ray with `cpus` worker slots.

    By default it has a slot for each core. A worker's process starts only when it is needed.
    """
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        raise InputError(
            "this process already uses a Ray; call ray.shutdown() first, "
            "or use sweepfarm.run, which works in a process of its own"
        )
    check_working_folder()
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with ExitStack() as session:
        session.callback(_restore_environment, os.environ.copy())  # Ray sets variables too
        # ray.init() installs a SIGTERM handler that exits at once.
        try:
            session.enter_context(_joined(address) if address else _started(cpus or local_cores()))
        except SystemExit:
            raise KeyboardInterrupt from None
        if current_thread() is main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)
        yield


@contextmanager
def _started(cpus: int) -> Iterator[None]:
    with _short_folder() as home, reaper(home) as hand_over:
        # The shell's Ray variables are meant for another Ray. Only its memory limits suit any.
        for name in list(os.environ):
            if name.startswith("RAY_") and not name.startswith("RAY_memory_"):
                del os.environ[name]
        private = loopback_environment(Path(home))
        starting = {"HOME": private.pop("HOME"), **_ONLY_WHILE_STARTING}
        os.environ.update(private)
        import ray

        keep_ray_off_stdout()
        with private_ray_settings(on_start=hand_over):
            try:
                with _variables(starting):
                    _start(cpus)
                yield
            finally:
                ray.shutdown()


def _start(cpus: int) -> None:
    import ray

    try:
        ray.init(
            address="local",
            num_cpus=cpus,
            include_dashboard=False,
            object_store_memory=256 * 2**20,
            job_config=job_without_local_imports(),
            logging_level=logging.ERROR,
            log_to_driver=False,
        )
    except Exception as error:
        raise SweepfarmError(f"cannot start Ray: {_one_line(error)}") from None


def _short_folder() -> TemporaryDirectory[str]:
    """A temporary folder with a path short enough for Ray's sockets, which TMPDIR's may not be."""
    for parent in ("/tmp", os.environ.get("TMPDIR", ""), "/var/tmp", "/dev/shm"):
        if parent.startswith("/") and len(os.fsencode(parent)) <= _LONGEST_TEMP_FOLDER:
            with suppress(OSError):
                return TemporaryDirectory(prefix="sf", dir=parent, ignore_cleanup_errors=True)
    raise InputError(
        "Ray needs a temporary folder and /tmp cannot be written; "
        f"set TMPDIR to one whose path has at most {_LONGEST_TEMP_FOLDER} characters"
    )


@contextmanager
def _variables(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables during this block."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


def _restore_environment(before: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update(before)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())


@contextmanager
def _joined(typed: str) -> Iterator[None]:
    os.environ.update(_QUIET)
    address = _checked_address(typed)
    import ray

    keep_ray_off_stdout()
    # Over ray://, the job's driver is on the head and never sees our folders.
    is_client = address.startswith("ray://")
    job = {} if is_client else {"job_config": job_without_local_imports()}
    for attempts_left in reversed(range(_JOIN_ATTEMPTS)):
        try:
            ray.init(
                address,
                logging_level=logging.CRITICAL,
                log_to_driver=False,
                runtime_env={"env_vars": _NOT_NICE},
                **job,
            )
            break
        except Exception as error:
            # Ray's client raises this for whatever kept the head from starting its process.
            if not (isinstance(error, ConnectionAbortedError) and attempts_left):
                raise UnreachableError(
                    f"cannot join the Ray cluster at {address}: {_one_line(error)}"
                ) from None
            ray.shutdown()
    if is_client:
        let_client_calls_be_abandoned()
    try:
        yield
    except Exception:
        # Ray's client raises errors of many kinds, bare ones too, once its link is broken.
        if is_client and not ray.util.client.ray.is_connected():
            raise UnreachableError(f"lost the link to the Ray cluster at {address}") from None
        raise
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
