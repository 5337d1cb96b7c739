"""Starts the live page's simulator with the least claim on the CPU that the system offers."""

import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    os.nice(19)
    if sys.platform == "linux":
        with suppress(OSError):
            # Niceness alone would still let it finish its time slice while a worker waits.
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
            # Where sessions are scheduled as groups, only the group's niceness counts among them.
            Path("/proc/self/autogroup").write_text("19")
    import_module("sweep_lab.ui.simulation").serve()  # late, as the imports are work too
