"""`python -m sweep_loadtest ARGS` is `locust -f <our locustfile> ARGS`."""

import sys
from pathlib import Path

from locust.main import main

sys.argv[1:1] = ["-f", str(Path(__file__).with_name("locustfile.py"))]
main()
