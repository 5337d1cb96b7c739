"""Asking a Prometheus what Grafana would ask it."""

import json
import os
import re
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from sweep_core.files import user_cache
from sweep_dashboards import GRAFANA

PAGES = {path.stem: json.loads(path.read_bytes()) for path in GRAFANA.glob("dashboards/*.json")}
PANELS = {
    (name, panel["title"]): panel
    for name, page in PAGES.items()
    for panel in page["panels"]
    if panel["type"] != "row"
}
# As Grafana sets them for the dashboards' own time range, with "All" chosen.
RANGE_S = 600
VARIABLES = {"__interval": "1s", "__rate_interval": "4s", "__range": f"{RANGE_S}s"}
VARIABLES |= {"shard": ".*", "strategy": ".*"}


def own_targets(folder):
    """Variables under which other tests' processes stay unseen, and other caches stay warm."""
    cache = user_cache()
    warm = {"NUMBA_CACHE_DIR": cache, "MPLCONFIGDIR": cache / "matplotlib"}
    return {"XDG_CACHE_HOME": str(folder)} | {
        name: os.environ.get(name, str(path)) for name, path in warm.items()
    }


def api(url, path, **parameters):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=60)
    try:
        connection.request("GET", f"/api/v1/{path}?{urlencode(parameters)}")
        reply = json.load(connection.getresponse())
    finally:
        connection.close()
    assert reply["status"] == "success", (reply, parameters)
    return reply["data"]


def reply_to(url, target, now, **chosen):
    """Prometheus's reply to one of a panel's queries."""
    query = re.sub(r"\$(\w+)", lambda found: (VARIABLES | chosen)[found[1]], target["expr"])
    if target.get("instant"):
        return api(url, "query", query=query, time=now)
    return api(url, "query_range", query=query, start=now - RANGE_S, end=now, step=1)


def series_in(reply):
    """Each series of a reply, as its labels and its values by time."""
    return [
        (each["metric"], {at: float(value) for at, value in each.get("values") or [each["value"]]})
        for each in reply["result"]
    ]
