"""`sweepfarm hunter serve` as a process."""

import json
import re
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

from tests.support import SWEEPFARM


@contextmanager
def hunter_host(*options):
    """Has its `port` and `metrics_url` within the block, and its `record` after it."""
    serve = [*SWEEPFARM, "hunter", "serve", *options, "--port", "0", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(serve, text=True, **pipes) as process:
        try:
            host = SimpleNamespace(port=process.stderr.readline().split()[-1])
            host.metrics_url = re.search(r"http://\S+", process.stderr.readline())[0]
            yield host
        finally:
            process.terminate()
        host.record = json.loads(process.communicate()[0])
    assert process.returncode == 0
