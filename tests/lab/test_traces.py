"""Traces in a prediction's files, summary and report."""

import json
from pathlib import Path

import pytest

from sweep_core.errors import InputError
from sweep_core.wire import Endpoint
from sweep_farm.tracing.trace import MOST_SPANS, WORST, BoardTrace, Ending, Span
from sweep_lab.experiments.result import rebuild_report
from sweep_lab.predictions.predictor import PredictOptions, predict
from sweep_lab.reports.page import Page, render
from sweep_lab.reports.traces import traces_section
from sweep_lab.results.traces import TRACES, read_traces
from tests.commands import json_in_process

QUICK = {"strategy": "blind", "effort": 0.02, "calibrate": False}


def test_a_traced_prediction_is_saved_and_its_report_can_be_drawn_again():
    result = predict(PredictOptions.parse(QUICK | {"trace": 2}), {})
    worst, report = result.traces[0], result.folder / "report.html"
    assert result.folder.parent == Path("results")
    assert f"2 boards kept; the worst began at {worst.began_s:.1f} s" in result.describe()
    assert read_traces(result.folder) == result.traces
    assert "traces" not in result.as_json()
    report.unlink()
    assert f"Won {worst.won:g}, lost {worst.lost:g}" in rebuild_report(result.folder).read_text()

    stored = json.loads((result.folder / TRACES).read_text())
    for damage in {"rows": ["F", "FF"]}, {"rows": []}, {"seconds": "long"}:
        boards = [stored["boards"][0] | damage]
        (result.folder / TRACES).write_text(json.dumps(stored | {"boards": boards}))
        with pytest.raises(InputError, match="damaged"):
            rebuild_report(result.folder)


def test_a_prediction_without_traces_is_saved_only_if_asked():
    options = "predict", "--strategy=blind", "--effort=0.02", "--no-calibrate"
    json_in_process(*options)
    assert not list(Path().iterdir())
    printed = json_in_process(*options, "--out=out")
    assert sorted(path.name for path in Path("out").iterdir()) == ["report.html", "summary.json"]
    assert json.loads(Path("out/summary.json").read_text()).items() >= printed.items()


def test_too_many_traces_are_refused():
    with pytest.raises(InputError, match="trace=51: the most is 50"):
        PredictOptions.parse({"trace": 51})


def test_the_largest_board_makes_a_small_picture_and_a_users_text_stays_text():
    spans = [Span(n / 100, n / 100 + 1, proved=n, count=30) for n in range(MOST_SPANS)]
    trace = BoardTrace(0, 21, Ending.CUT_SHORT, False, kept_as=WORST, rows=["1F.*2" * 51] * 255)
    trace.requests, trace.solves = {Endpoint.HIT: spans}, {"<b>$x$": spans}
    html = render(lambda: Page("", "", sections=[traces_section([trace])]))
    assert len(html) < 100_000
    assert "Board 1, the worst, cut short: unknown points in 21 s" in html
    assert "60,000 requests" in html and "a bar stands for several" in html
    assert "&lt;b&gt;$x$" in html and "<b>" not in html
