"""Whether a run or a load test ended well enough for its figures to be averaged or compared."""

from collections.abc import Iterator, Mapping
from typing import Any

from sweep_farm.driver.state import Status
from sweep_farm.worker.stats import Fault

# After any of these, the score is no longer that of the settings alone.
_SPOILING_FAULTS = {
    Fault.WORKERS_LOST: "workers were lost",
    Fault.BOARDS_LOST: "the server lost or dropped boards",
    Fault.BOARDS_CUT_SHORT: "boards were checked in unfinished",
    Fault.STRATEGY_FAILURES: "the strategy raised",
}


def problems(command: str, summary: Mapping[str, Any]) -> list[str]:
    """Empty for a sound result of `command`."""
    return list(_of_a_run(summary) if command == "run" else _of_a_load_test(summary))


def _of_a_run(summary: Mapping[str, Any]) -> Iterator[str]:
    if summary["status"] != Status.FINISHED:
        yield f"the run did not finish (status: {summary['status']})"
    elif not summary["boards"]:
        yield "no board was checked"
    if difference := summary["score_difference"]:
        cause = summary["score_difference_cause"]
        yield f"the server's score differs by {difference:+,g}: {cause}"
    yield from (text for fault, text in _SPOILING_FAULTS.items() if summary["faults"].get(fault))


def _of_a_load_test(summary: Mapping[str, Any]) -> Iterator[str]:
    if summary["interrupted"]:
        yield "the test was interrupted"
    elif "steps" in summary and summary["capacity_per_second"] is None:
        yield "no rate held the thresholds"
    yield from summary["invalid_reasons"]
