"""Every private name of Ray that we use. pyproject.toml bounds Ray's version for their sake.

Nothing here imports Ray until it is called.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

# The resource that only the head node has.
HEAD_NODE_RESOURCE = "node:__internal_head__"


@cache
def keep_ray_off_stdout() -> None:
    """Send Ray's news of dead workers and nodes to standard error, out of a result's way."""
    from ray._private import worker

    show: Any = worker.print_to_stdstream
    worker.print_to_stdstream = lambda data, **how: show(data | {"is_err": True}, **how)


@cache
def let_client_calls_be_abandoned() -> None:
    """Let us stop awaiting a call over ray://. Ray's client fails on a cancelled future's reply."""
    from ray.util.client.common import ClientObjectRef

    make_future = ClientObjectRef.future

    def future(ref: ClientObjectRef) -> Any:
        made: Any = make_future(ref)
        made.cancel = lambda: False
        return made

    ClientObjectRef.future = future  # type: ignore[method-assign,assignment]


def job_without_local_imports() -> Any:
    """A job whose workers do not get the working folder or the script's on their import path."""
    from ray.job_config import JobConfig

    class Job(JobConfig):
        def _serialize(self) -> str:
            self._py_driver_sys_path.clear()  # ray.init() has just added both
            return super()._serialize()

    return Job()


@contextmanager
def private_ray_settings(on_start: Callable[[int], None]) -> Iterator[None]:
    """Set up a Ray started in this block, even if it was imported under other variables.

    It binds to loopback, uploads nothing under `uv run`, and takes the environment's token. Its
    processes are out of reach of signals to our process group, so they last until we wind down.
    Each leads a session of its own, and `on_start` gets its pid.
    """
    from ray import _raylet
    from ray._private import node, ray_constants, services

    popen: Any = services.ConsolePopen

    def start(*args: Any, **options: Any) -> Any:
        process = popen(*args, start_new_session=True, **options)
        on_start(process.pid)
        return process

    changes: list[tuple[object, str, object]] = [
        (ray_constants, "ENABLE_RAY_CLUSTER", False),
        (ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        (services, "ConsolePopen", start),
        # It has no autoscaler, and its logs go to no driver. Each of these is a Python process.
        (node.Node, "start_monitor", lambda _: None),
        (node.Node, "start_log_monitor", lambda _: None),
    ]
    before = [(module, name, getattr(module, name)) for module, name, _ in changes]
    tokens = _raylet.AuthenticationTokenLoader.instance()  # type: ignore[attr-defined]
    for change in changes:
        setattr(*change)
    tokens.reset_cache()
    try:
        yield
    finally:
        for change in before:
            setattr(*change)
        tokens.reset_cache()


def local_cluster_address() -> str:
    """The address that Ray takes `auto` for. Raises `ConnectionError` if there is none."""
    from ray._private.services import get_ray_address_from_environment

    return str(get_ray_address_from_environment("auto", None))
