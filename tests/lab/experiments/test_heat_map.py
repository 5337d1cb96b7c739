from pathlib import Path
from xml.etree import ElementTree

import pytest

from sweep_lab.experiments.charts.heat_maps import heat_map_charts
from sweep_lab.experiments.curves import by_point
from sweep_lab.experiments.heat_map import heat_maps
from sweep_lab.experiments.result import rebuild_report
from tests.lab.experiments.made_up import experiment

EVEN = "workers = [3, 1, 2]\nboards = [10, 20]"


def maps_of(vary, rate_at, top="", **keywords):
    store = experiment(f"repeats = 3\n{top}\n[vary]\n{vary}", rate_at, **keywords)
    return [each for maps in heat_maps(store.design, by_point(store)) for each in maps]


def spots(heat_map, target):
    return {(round(x, 2), round(y, 2)) for line in heat_map.contour(target) for x, y in line}


def plane(settings):
    return 100 * int(settings["workers"]) + 10 * int(settings["boards"])


def test_the_contour_of_a_plane_is_where_the_plane_meets_the_target():
    (heat_map,) = maps_of(EVEN, plane)
    assert heat_map.x.levels == ["1", "2", "3"]
    assert heat_map.reaching(375) == {(2, 0), (1, 1), (2, 1)}
    inside = {(1.75, 0), (1, 0.75), (0.75, 1)}
    assert spots(heat_map, 375) == inside | {(1.75, -0.5), (0.75, 1.5)}


@pytest.mark.parametrize(
    ("levels", "target", "x"),
    [("[1, 2, 12]", 450, 1.25), ("[1, 4, 16]", 800, 1.5), ("[1, 4, 'none']", 401, 1.5)],
    ids=["uneven", "logarithmic", "no limit"],
)
def test_the_contour_stands_where_the_axis_would_be_read(levels, target, x):
    vary = f"APP__HANDLERS = {levels}\nboards = [1, 2]"
    (heat_map,) = maps_of(vary, lambda s: 100 * int(s["APP__HANDLERS"] or 99))
    assert {spot[0] for spot in spots(heat_map, target)} == {x}


def test_nothing_is_interpolated_between_levels_without_an_order():
    vary = "workers = [1, 2]\nstrategy = ['blind', 'serial']"
    (heat_map,) = maps_of(vary, lambda s: 100 * int(s["workers"]) + 50 * (s["strategy"] == "blind"))
    assert [(0.25, 0), (0.25, 0.5), (0.75, 0.5), (0.75, 1)] in list(heat_map.contour(175))
    assert (1, 0.5) in spots(heat_map, 210)


def test_the_contour_stops_at_a_missing_cell_and_shuts_out_a_failing_one():
    def is_corner(settings, *_):
        return (settings["workers"], settings["boards"]) == ("3", "10")

    (missing,) = maps_of(EVEN, plane, bad=is_corner)
    assert spots(missing, 375) == {(1.5, 0.75), (1, 0.75), (0.75, 1), (0.75, 1.5)}
    (failing,) = maps_of(EVEN, plane, others=lambda s: {"errors": 900 * is_corner(s)})
    assert failing.reaching(375) == {(1, 1), (2, 1)}
    assert {(2, 0.5), (2.5, 0.5)} <= spots(failing, 375)


def test_opposite_corners_that_reach_the_target_are_not_joined():
    vary = "workers = [1, 2]\nboards = [1, 2]"
    (heat_map,) = maps_of(vary, lambda s: 500 if s["workers"] == s["boards"] else 100)
    lines = list(heat_map.contour(400))
    assert [(0.25, 0), (0, 0.25)] in lines
    assert [(0.75, 1), (1, 0.75)] in lines


def test_with_latency_as_the_main_figure_the_lower_cells_reach_the_target():
    vary = "rate = [100, 200]\nshards = [1, 2]"
    (heat_map,) = maps_of(vary, lambda _: 1, others=lambda s: {"p99_ms": float(s["rate"])})
    assert heat_map.reaching(125) == {(0, 0), (0, 1)}
    assert {spot[0] for spot in spots(heat_map, 125)} == {0.25}


@pytest.mark.parametrize(
    ("target", "said"), [(None, "200"), (900, "No setting reaches"), (9, "Every setting that")]
)
def test_without_a_crossing_there_is_a_map_and_no_contour(target, said):
    (figure,) = heat_map_charts(maps_of(EVEN, plane), target)
    axes = figure.axes[0]
    assert any(text.get_text().startswith(said) for text in axes.texts)
    assert not any(lines.get_segments() for lines in axes.collections[1:])


def test_two_settings_give_a_map_in_each_scenario_and_one_or_three_give_none():
    scenarios = "[scenario.a]\n[scenario.b]"
    assert [each.scenario for each in maps_of(EVEN, plane, scenarios)] == ["a", "b"]
    assert not maps_of("workers = [1, 2]\nboards = [5]", plane, scenarios)
    assert not maps_of(f"{EVEN}\nshards = [1, 2]", plane)


def test_the_map_is_in_the_report_and_in_files_of_its_own():
    experiment(f"repeats = 1\ntarget = 375\n[vary]\n{EVEN}", plane)
    page = rebuild_report(Path("out")).read_text()
    assert "Score by workers and boards" in page
    assert "<image" not in page  # its security policy would leave a hole
    texts = set(ElementTree.parse("out/charts/heat-map.svg").getroot().itertext())
    assert {"190", "490 \N{CHECK MARK}"} <= texts
    assert Path("out/charts/heat-map.png").read_bytes().startswith(b"\x89PNG")
