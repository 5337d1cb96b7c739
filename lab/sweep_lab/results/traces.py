"""The file of a result's traces. They are too large for its summary, and are written only once."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from sweep_farm.tracing.trace import BoardTrace
from sweep_lab.results.files import read_result, well_formed, write_result

TRACES = "traces.json"


def write_traces(folder: Path, traces: Sequence[BoardTrace]) -> None:
    """Save the traces, if there are any."""
    if traces:
        write_result(
            folder / TRACES, "traces", {"boards": msgspec.to_builtins(traces)}, indent=None
        )


def read_traces(folder: Path) -> list[BoardTrace]:
    """The traces in a folder; none if it has no such file."""
    if not (path := folder / TRACES).exists():
        return []
    with well_formed(path):
        return msgspec.convert(read_result(path)["boards"], list[BoardTrace])
