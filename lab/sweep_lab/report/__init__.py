"""One page that opens offline, built from a result folder's files alone."""

from pathlib import Path

from sweep_core.errors import InputError
from sweep_lab.report.load import load_page
from sweep_lab.report.page import save_page
from sweep_lab.report.run import run_page
from sweep_lab.results import SUMMARY, read_result, well_formed
from sweep_lab.run_record import read_timeline

REPORT = "report.html"


def write_report(folder: Path) -> Path:
    """For the results of `run`, `load` or `experiment`."""
    with well_formed(folder):
        summary = read_result(folder / SUMMARY)
        if summary["kind"] == "run":
            page = run_page(summary, read_timeline(folder))
        elif summary["kind"] == "load":
            page = load_page(summary)
        else:
            raise InputError(f"{folder} holds a result of {summary['kind']}, which has no report")
    return save_page(page, folder / REPORT)
