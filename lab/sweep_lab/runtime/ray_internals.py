"""Every private name of Ray that we use. pyproject.toml bounds Ray's version for their sake.

Nothing here imports Ray until it is called.
"""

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


def local_cluster_address() -> str:
    """The address that Ray takes `auto` for. Raises `ConnectionError` if there is none."""
    from ray._private.services import get_ray_address_from_environment

    return str(get_ray_address_from_environment("auto", None))
