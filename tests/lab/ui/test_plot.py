"""Which curve a second lies on, and what the simulator draws behind it."""

from dataclasses import replace
from queue import SimpleQueue

import psutil
import pytest

from benchmarks.made_up_run import MadeUpRun
from sweep_core.schedule import ScheduleRunner
from sweep_core.settings import Change, Settings, parse_settings
from sweep_farm.simulator.forecast import Question
from sweep_lab.ui import simulation
from sweep_lab.ui.axes import AXES, CurveNumbers
from sweep_lab.ui.fields import server_fields
from sweep_lab.ui.plot import LatencyPlot
from tests.support import wait_until

FORMS = "20,50", "0", "exp:30", "p50=30,p99=400", "samples:5*90,80*10"
MOVES = AXES["moves"]


def with_moves(latency, **others):
    return parse_settings({"LATENCY__HIT": latency, "LATENCY__FLAG": latency} | others)


@pytest.mark.parametrize("latency", FORMS)
@pytest.mark.parametrize("axis", [MOVES, AXES["hit"], AXES["check"], AXES["scale"]])
@pytest.mark.parametrize("is_from_zero", [False, True])
def test_a_sweep_keeps_to_one_curve_and_moves_evenly_along_it(axis, latency, is_from_zero):
    settings, numbers = with_moves(latency, LATENCY__SCALE=2), CurveNumbers(axis)
    low, high = axis.usual_range(settings)
    low *= not is_from_zero
    curve = numbers.of(settings, settings.variables(), ())
    runner = ScheduleRunner(settings.changed(axis.variables_at(settings, low)))
    runner.interject(Change(0, axis.variables_at(settings, high), over_s=4))
    for second in range(5):
        runner.advance(second)
        now = runner.settings
        assert numbers.of(now, now.variables(), ()) == curve
        assert axis.position(now) == pytest.approx(low + (high - low) * second / 4, rel=1e-3)


def test_anything_else_that_changes_begins_another_curve():
    numbers = CurveNumbers(MOVES)
    usual, slow = with_moves("20,50"), with_moves("40,100")
    others = [
        (with_moves("exp:35"), ()),
        (with_moves("20,50", LATENCY__FLAG="200,500"), ()),
        (with_moves("20,50", ERRORS__ALL="1%"), ()),
        (with_moves("20,50", LATENCY__SCALE=2), ()),
        (usual, ("boards", "9")),
    ]
    found = [numbers.of(s, s.variables(), held) for s, held in [(usual, ()), *others, (slow, ())]]
    assert found == [1, 2, 3, 4, 5, 6, 1]


@pytest.mark.parametrize("step_s", [3.7, 3.99])
def test_the_first_second_and_one_with_a_step_in_it_are_not_plotted(step_s):
    run, plot, plotted = MadeUpRun(1, 10), LatencyPlot(print), []
    for second in range(1, 7):
        run.state.changes = [Change(step_s, {"LATENCY__SCALE": "1"})] * (second > 3)
        result = run.play_a_second()
        run.frames.add(run.state)
        plotted.append(bool(plot.add(run.frames.frame(run.state, result), ())))
    assert plotted == [False, True, True, False, False, True]


def test_a_sweep_cannot_go_where_the_waits_would_be_cut():
    assert MOVES.can_reach(Settings(), 5000) and not MOVES.can_reach(Settings(), 1e9)


def test_the_simulator_s_curve_is_that_of_the_present_settings_and_the_chosen_axis(monkeypatch):
    # A test suite leaves no idle time, so here it runs as any process does.
    monkeypatch.setattr(
        simulation, "_ARGUMENTS", ("-c", f"import {simulation.__name__} as s; s.serve()")
    )
    run, curves = MadeUpRun(1, 10), SimpleQueue()
    plot = LatencyPlot(lambda simulated: curves.put(simulated))
    plot.start_simulator()
    result = run.play_a_second()
    run.frames.add(run.state)
    frame = replace(run.frames.frame(run.state, result), settings=Settings())
    for strategy in "perfect", "blind":
        plot.add(replace(frame, question=Question(strategy)), strategy)
    plot.choose("flag", 0, 400)
    while (
        (curve := curves.get(timeout=100))["axis"] != "flag"
        or curve["points"][0][0]
        or len(curve["points"]) < 2
    ):
        pass
    plot.close()
    (_, quick), *_, (end, slow) = curve["points"]
    # A blind board takes a deal, its slowest flag and a check: 70 ms, or 70 + 566 ms.
    assert (curve["curve"], end, quick / slow) == (2, 400, pytest.approx(9, rel=0.15))


def test_the_simulator_takes_only_idle_time():
    before = set(psutil.Process().children())
    simulator = simulation.CurveSimulator(print)
    [child] = set(psutil.Process().children()) - before
    wait_until(lambda: child.nice() == 19)
    simulator.close()


@pytest.mark.parametrize("latency", FORMS)
@pytest.mark.parametrize(
    "others", [{}, {"ERRORS__HIT": "100%", "APP__QUEUE": 0, "LATENCY__SCALE": 0}]
)
def test_every_value_that_the_panel_offers_can_be_set(latency, others):
    settings = with_moves(latency, **others)
    for field in server_fields(settings):
        assert settings.changed({field.name: field.value}) == settings
        for value in filter(None, (field.less, field.more)):
            assert settings.changed({field.name: value}) != settings
