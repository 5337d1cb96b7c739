"""Running panels with Grafana's own `@grafana/data`, and finding the faults in what comes out."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support import program

FOLDER = Path(__file__).parent


def run_panels(cases):
    """The report of `run_panels.mjs` on each case, which is a panel and its queries' replies."""
    node = program("node")
    if not (FOLDER / "node_modules/@grafana/data").is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("@grafana/data is not installed; run make setup-grafana")
    given = json.dumps([{"panel": panel, "replies": replies} for panel, replies in cases.values()])
    done = subprocess.run(
        [node, FOLDER / "run_panels.mjs"], input=given, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    return dict(zip(cases, json.loads(done.stdout), strict=True))


def points(series):
    """The pairs of an XY series in which both x and y are finite."""
    return [(x, y) for x, y in series if x is not None and y is not None]


def faults(report):
    """What is wrong with a panel, in words."""
    found = []
    for step in report["transformations"]:
        if not step["known"]:
            found.append(f"{step['id']} is unknown")
        elif not step["rows"]:
            found.append(f"{step['id']} leaves no rows")
    for lookup in report["lookups"]:
        if not lookup["found"]:
            found.append(f"{lookup['place']} finds no {lookup['wanted']}")
    if not all(map(points, report["series"])):
        found.append("a series has no points")
    return found
