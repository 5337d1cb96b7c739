"""When a shard answered nothing."""

from collections.abc import Mapping

from sweep_core.stats.outages import Outage
from sweep_farm.worker.stats import PlayStats

# The driver polls once a second, so a healthy shard is never silent for this long.
SILENT_AFTER_S = 1.2
# One failure in a second with nothing else due is no outage.
LEAST_FAILURES = 3


def note_outages(
    outages: list[Outage],
    recent: PlayStats,
    silence_s: Mapping[str, float],
    span_s: tuple[float, float],
) -> None:
    """Add the span that `recent` covers to the outages of each shard that served nothing in it.

    A shard is down only if it also ignored the driver's poll, or failed requests: with long waits,
    a second may simply have had no reply due.
    """
    from_s, to_s = (round(each, 1) for each in span_s)
    for url, served in recent.served.items():
        if served or not (silence_s[url] > SILENT_AFTER_S or recent.failed[url] >= LEAST_FAILURES):
            continue
        last = next((each for each in reversed(outages) if each["server"] == url), None)
        if last and last["to_s"] == from_s:
            last["to_s"] = to_s
        else:
            outages.append({"server": url, "from_s": from_s, "to_s": to_s})
