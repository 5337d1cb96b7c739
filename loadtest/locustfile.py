"""For `locust -f loadtest/locustfile.py`. docs/load.md lists the options."""

from sweep_loadtest.locustfile import LoadUser

__all__ = ["LoadUser"]
