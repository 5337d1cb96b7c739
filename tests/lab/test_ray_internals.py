"""These fail when a private name of Ray that we use has moved."""

import subprocess
import sys

USES = """
import os, ray
from ray._private import worker
from sweep_lab.runtime import ray_internals

assert ray.cluster_resources()[ray_internals.HEAD_NODE_RESOURCE] == 1
os.environ["RAY_ADDRESS"] = ours = ray.get_runtime_context().gcs_address  # other tests have Rays
assert ray_internals.local_cluster_address() == ours
worker.print_to_stdstream({"lines": ["a node died"], "pid": "raylet", "ip": ""}, ignore_prefix=True)
assert "print_to_stdstream" in worker.listen_error_messages.__code__.co_names
"""


def test_ray_has_its_head_resource_its_address_lookup_and_its_printer():
    script = f"from sweep_lab.runtime.ray_session import ray_session as s\nwith s(): exec({USES!r})"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert "a node died" in done.stderr
