"""The Locust process that `sweepfarm load` starts, here or on a node of a cluster.

python -m sweep_loadtest.child PROFILE LINK LOCUST_ARGUMENTS...

LINK is the descriptor of a socket to the command, or "-" for a worker that has none. None of our
options are added to Locust's, since a user's locustfile may add the same names.
"""

import logging
import sys
from typing import Any

from locust import events
from locust.main import main
from locust.runners import WorkerRunner

from sweep_core.errors import ExitCode
from sweep_loadtest.engine.hooks import (
    GeneratorHooks,
    LoadUser,
    NewExecutor,
    requests_of,
    when_a_process_sends,
)
from sweep_loadtest.engine.link import ParentLink
from sweep_loadtest.engine.managed import ManagedMaster
from sweep_loadtest.engine.workload import GeneratorWorkload, RequestWorkload

__all__ = ["LoadUser"]  # for our own workloads, this module is also the locustfile


def run(workload: GeneratorWorkload, new_executor: NewExecutor, link: str) -> None:
    """Run Locust on `sys.argv`."""
    parent = None if link == "-" else ParentLink(int(link))

    def set_up(environment: Any, runner: Any, **_: object) -> None:
        logging.getLogger().setLevel(logging.INFO)  # for a locustfile's own lines
        logging.getLogger("locust.stats_logger").disabled = True
        if parent and isinstance(runner, WorkerRunner):
            parent.close()  # the command must see it close when the master ends
        elif parent:
            try:
                ManagedMaster(workload, environment, parent)
            except OSError as error:
                print(f"cannot serve metrics: {error.strerror}", file=sys.stderr)
                sys.exit(ExitCode.BAD_INPUT)

    def set_up_generator(runner: Any) -> None:
        hooks = GeneratorHooks(workload, runner, new_executor)
        # The test spends none of its time on starting users, unless their own shape says so.
        events.spawning_complete.add_listener(hooks.start)
        events.test_start.add_listener(hooks.start_if_own_shape)

    events.init.add_listener(set_up)
    when_a_process_sends(set_up_generator)
    main()


def run_requests(workload: RequestWorkload, link: str) -> None:
    sys.argv[1:1] = "-f", __file__
    run(workload, requests_of(workload), link)


def _main() -> None:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    name, link = sys.argv.pop(1), sys.argv.pop(1)
    if name == "locustfile":
        from sweep_loadtest.workloads.locustfile.executor import TaskExecutor
        from sweep_loadtest.workloads.locustfile.workload import (
            LocustfileWorkload,
            ignore_locust_settings,
        )

        ignore_locust_settings()
        run(LocustfileWorkload(), TaskExecutor, link)
    elif name == "url":
        from sweep_loadtest.workloads.urls import UrlWorkload

        run_requests(UrlWorkload(), link)
    else:
        from sweep_loadtest.workloads.contest import ContestWorkload

        run_requests(ContestWorkload(), link)


if __name__ == "__main__":
    _main()
