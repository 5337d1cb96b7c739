"""The locustfile that joins the load engine to the contest's workload."""

from sweep_loadtest.engine.hooks import LoadUser, install
from sweep_loadtest.workloads.contest import ContestWorkload

__all__ = ["LoadUser"]

install(ContestWorkload())
