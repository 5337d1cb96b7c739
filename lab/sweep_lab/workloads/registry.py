"""Every workload by its command's name, and the reading of their stored results."""

from pathlib import Path
from typing import Any

from sweep_core.errors import InputError
from sweep_lab.predictions.result import Prediction
from sweep_lab.results.bounds import check_figures
from sweep_lab.results.files import SUMMARY, read_result, well_formed
from sweep_lab.results.result import Measurement, Result
from sweep_lab.results.traces import read_traces
from sweep_lab.results.writer import read_timeline
from sweep_lab.workloads.bench import BenchWorkload
from sweep_lab.workloads.load import LoadWorkload
from sweep_lab.workloads.run import RunWorkload
from sweep_lab.workloads.workload import Workload

WORKLOADS: dict[str, type[Workload[Any]]] = {
    RunWorkload.result_type.kind: RunWorkload,
    LoadWorkload.result_type.kind: LoadWorkload,
    BenchWorkload.result_type.kind: BenchWorkload,
}


def read_measurement(file: Path) -> Measurement:
    """The result whose summary is `file`, with the timeline beside it."""
    with well_formed(file.parent):
        summary = read_result(file)
        if not (workload := WORKLOADS.get(kind := summary["kind"])):
            raise InputError(f"{file} is a result of {kind}, not of {', '.join(WORKLOADS)}")
        timeline = summary.get("timeline") or read_timeline(file.parent)
        result: Measurement = workload.result_type.read(summary, timeline)
        check_figures(result, file.parent)
    result.folder = file.parent
    return result


def read_saved(folder: Path) -> Result:
    """The measurement or the prediction in a folder, with its traces."""
    with well_formed(folder):
        summary = read_result(file := folder / SUMMARY)
        is_predicted = summary["kind"] == Prediction.kind
        result = Prediction.read(summary) if is_predicted else read_measurement(file)
    result.folder, result.traces = folder, read_traces(folder)
    return result
