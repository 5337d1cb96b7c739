"""One page that opens offline, built from a result folder's files alone."""

from pathlib import Path

from sweep_core.errors import InputError
from sweep_lab.experiments.store import DESIGN, Store
from sweep_lab.reports.load import load_page
from sweep_lab.reports.page import Page, save_page, save_pictures
from sweep_lab.reports.run import run_page
from sweep_lab.results import SUMMARY, read_result, well_formed, write_result, writing
from sweep_lab.run_record import read_timeline

REPORT = "report.html"
PICTURES = "charts"


def write_report(folder: Path, *, pictures: bool = False) -> Path:
    """For the results of `run`, `load` or `experiment`. `pictures` saves each chart too."""
    with well_formed(folder):
        page = _of_an_experiment(folder) if (folder / DESIGN).exists() else _of_one_result(folder)
        if pictures:
            save_pictures(page, folder / PICTURES)
        return save_page(page, folder / REPORT)


def _of_one_result(folder: Path) -> Page:
    if not (folder / SUMMARY).exists():
        raise InputError(f"{folder} holds no results of run, load or experiment")
    summary = read_result(folder / SUMMARY)
    if summary["kind"] == "run":
        return run_page(summary, read_timeline(folder))
    if summary["kind"] == "load":
        return load_page(summary)
    raise InputError(f"{folder} holds a result of {summary['kind']}, and no {DESIGN}")


def _of_an_experiment(folder: Path) -> Page:
    """Its table and summary follow from its trials as well, so they are renewed with the page."""
    from sweep_lab.experiments.summary import summarise  # these load SciPy
    from sweep_lab.reports.experiment import experiment_page

    store = Store.read(folder)
    store.write_table()
    with writing():
        write_result(folder / SUMMARY, "experiment", summary := summarise(store))
    return experiment_page(store, summary)
