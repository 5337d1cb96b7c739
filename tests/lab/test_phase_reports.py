"""How changes of settings are drawn."""

from itertools import combinations

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from sweep_core.settings import Change
from sweep_lab.reports.charts import chart_style
from sweep_lab.reports.drawing import over_time
from sweep_lab.reports.page import Page, Section, render
from sweep_lab.reports.phases import against_latency, phases_section, ramp_seconds
from tests.core.test_phases import change, phases_of

ROWS = [{"t_s": second, "score": 100 - second} for second in range(1, 31)]


@chart_style()
def test_every_change_is_marked_and_no_label_covers_another_or_the_title():
    labels = ["LATENCY__SCALE=10, ERRORS__ALL=5%, APP__HANDLERS=2", "all clear", "x"] * 10
    changes = [change(time_s, label, 2 * (time_s == 5)) for time_s, label in enumerate(labels, 1)]
    [figure] = over_time("Score", "", ROWS, {"score": ""}, changes)
    FigureCanvasAgg(figure).draw()
    [axes] = figure.axes
    assert [line.get_xdata()[0] for line in axes.lines[1:]] == list(range(1, 31))
    assert [(band.get_x(), band.get_width()) for band in axes.patches] == [(5, 2)]
    boxes = [text.get_window_extent() for text in (*axes.texts, axes._left_title)]
    assert len(boxes) > 8 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)


def test_a_label_stays_text():
    changes = [change(10, "<script>$a^$")]

    def draw():
        chart = Section("Chart", figures=over_time("Score", "", ROWS, {"score": ""}, changes))
        return Page("", "", sections=[phases_section(phases_of(changes), changes), chart])

    html = render(draw)
    assert "<script>" not in html and html.count("&lt;script&gt;$a^$") == 3


@pytest.mark.parametrize(
    ("variables", "axis", "first", "last"),
    [
        ({"LATENCY__SCALE": "12"}, "LATENCY__SCALE", 2.5, 11.5),
        ({"LATENCY__HIT": "exp:110"}, "mean injected wait of /hit, ms", 30, 210),
    ],
)
def test_a_ramp_s_seconds_lie_along_the_latency_that_moved(variables, axis, first, last):
    settings = {"LATENCY__HIT": "exp:10", "LATENCY__SCALE": "2"}
    ramps = ramp_seconds(settings, [Change(10, variables, 10)], ROWS)
    [figure] = against_latency("Score", "", ramps, {"score": ""})
    dots = figure.axes[0].lines[1].get_xydata().tolist()
    assert (figure.axes[0].get_xlabel(), len(dots)) == (axis, 10)
    assert (dots[0], dots[-1]) == ([first, 89], [last, 80])


@pytest.mark.parametrize(
    "still",
    [change(10), Change(10, {"ERRORS__ALL": "5%"}, 10), Change(10, {"LATENCY__SCALE": "1"}, 10)],
)
def test_there_is_no_curve_unless_a_latency_was_ramped(still):
    assert ramp_seconds({}, [still], ROWS) == {}
