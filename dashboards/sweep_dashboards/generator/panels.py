"""The few kinds of panel that the dashboards use, and the page around them."""

from collections.abc import Iterator, Mapping, Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple, TypeVar

from grafana_foundation_sdk.builders import (
    common,
    dashboard,
    heatmap,
    prometheus,
    stat,
    table,
    timeseries,
    xychart,
)
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat
from grafana_foundation_sdk.models.xychart import SeriesMapping, XYShowMode

from sweep_dashboards.generator import promql as q

DATASOURCE = style.DataSourceRef(type_val="prometheus", uid="sweepfarm")
TAG = "sweepfarm"
# Without a version from 11.1 on, Grafana takes an XY chart's options for an older format.
XY_PLUGIN_VERSION = "11.6.0"
GRID_WIDTH = 24

Panel = Builder[model.Panel]
PanelRows = Iterator[list[Panel]]
_Kind = TypeVar("_Kind", stat.Panel, timeseries.Panel, xychart.Panel, heatmap.Panel, table.Panel)


class Measure(NamedTuple):
    """A named query. `name` may hold `{{label}}`, except where it names an XY or table field."""

    name: str
    expr: str
    unit: str = "short"


def stat_panel(measure: Measure, description: str) -> Panel:
    panel = _panel(stat.Panel(), measure.name, description, [_query(measure).instant()])
    last_value = common.ReduceDataOptions().calcs(["lastNotNull"])
    panel.graph_mode(style.BigValueGraphMode.NONE).color_mode(style.BigValueColorMode.NONE)
    return panel.reduce_options(last_value).unit(measure.unit).height(4)


def over_time(title: str, description: str, *measures: Measure) -> Panel:
    """A time series panel. A measure in another unit than the first gets the right-hand axis."""
    panel = _panel(timeseries.Panel(), title, description, [_query(m).range() for m in measures])
    for ref_id, measure in zip(ascii_uppercase, measures, strict=False):
        if measure.unit != measures[0].unit:
            axis = _settings({"unit": measure.unit, "custom.axisPlacement": "right"})
            panel.override_by_query(ref_id, axis)
    panel.legend(_legend()).tooltip(_tooltip(style.TooltipDisplayMode.MULTI))
    return panel.unit(measures[0].unit).axis_soft_min(0).line_width(2)


def heatmap_panel(measure: Measure, description: str) -> Panel:
    query = _query(measure).range().format(PromQueryFormat.HEATMAP).legend_format("{{le}}")
    panel = _panel(heatmap.Panel(), measure.name, description, [query])
    colours = heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme("Blues").steps(64)
    axis = heatmap.YAxisConfig().unit(measure.unit)
    return panel.calculate(False).color(colours).y_axis(axis).unit("short")


def xy_by_time(title: str, description: str, x: Measure, y: Measure) -> Panel:
    """An XY chart with a point for each moment. Each measure is a single series."""
    panel = _panel(xychart.Panel(), title, description, [_query(x).range(), _query(y).range()])
    panel.with_transformation(_transformation("joinByField", byField="Time", mode="outer"))
    return _scatter(panel, x, y, point_size=6)


def xy_by_labels(title: str, description: str, x: Measure, y: Measure) -> Panel:
    """An XY chart with a point for each set of labels that both measures have."""
    panel = _panel(xychart.Panel(), title, description, [_table_query(x), _table_query(y)])
    return _scatter(panel.transformations(_side_by_side([x, y])), x, y, point_size=10)


def table_panel(title: str, description: str, labels: Sequence[str], *measures: Measure) -> Panel:
    """A table sorted by the first of `labels`, descending."""
    panel = _panel(table.Panel(), title, description, [_table_query(m) for m in measures])
    for measure in measures:
        panel.override_by_name(measure.name, _settings({"unit": measure.unit}))
    order = common.TableSortByFieldState().display_name(labels[0]).desc(True)
    return panel.transformations(_side_by_side(measures, labels)).sort_by([order])


def variable(name: str, description: str, metric: str, label: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(name.title())
        .description(description)
        .datasource(DATASOURCE)
        .query(f"label_values({metric}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".*")  # so that a run which begins after the page has loaded shows up
        .current(model.VariableOption(text="All", value="$__all"))
    )


SHARD = variable("shard", "A server's address.", "sweepfarm_server_max_boards", "instance")
STRATEGY = variable("strategy", "How the farm plays.", "sweepfarm_farm_score", "strategy")


def _settings_changes(of_chosen_shards: bool) -> dashboard.AnnotationQuery:
    """A mark across the time series wherever a change of a shard's settings begins."""
    name = "settings_changes_total"
    begun = q.server(name) if of_chosen_shards else f"sweepfarm_server_{name}"
    before = f"last_over_time({begun}[1m] offset $__interval)"  # even if that scrape failed
    marks = dashboard.AnnotationQuery().name("Changes of settings").datasource(DATASOURCE)
    vars(marks.build())["placement"] = None  # the default folds the switch into a menu
    # Grafana's default step for marks is a minute.
    marks.expr(q.total(f"{begun} - {before} > 0")).step("1s")
    return marks.title_format("The server's settings changed").icon_color("orange")


def page_json(
    uid: str,
    title: str,
    description: str,
    variables: Sequence[dashboard.QueryVariable],
    sections: Mapping[str, PanelRows],
) -> str:
    """Build a dashboard's JSON. A section is rows of panels, which share their row's width."""
    siblings = dashboard.DashboardLink("Sweepfarm").type(model.DashboardLinkType.DASHBOARDS)
    vars(siblings.build())["placement"] = None  # the default folds the links into a menu
    page = (
        dashboard.Dashboard(title)
        .uid(uid)
        .description(description)
        .tags([TAG])
        .time("now-10m", "now")
        .refresh("5s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .variables(list(variables))
        .link(siblings.tags([TAG]).keep_time(True).include_vars(True))
        .annotation(_settings_changes(of_chosen_shards=SHARD in variables))
    )
    for heading, rows in sections.items():
        page.with_row(dashboard.Row(heading))
        for row in rows:
            height = max(place.h for panel in row if (place := panel.build().grid_pos))
            for panel in row:
                panel.build().grid_pos = model.GridPos(h=height, w=GRID_WIDTH // len(row))
                page.with_panel(panel)
    built = page.build()
    for number, each in enumerate(built.panels or [], start=1):
        each.id_val = number
    return JSONEncoder(indent=2, sort_keys=True).encode(built) + "\n"


def _panel(
    panel: _Kind, title: str, description: str, queries: list[prometheus.Dataquery]
) -> _Kind:
    for ref_id, query in zip(ascii_uppercase, queries, strict=False):
        panel.with_target(query.ref_id(ref_id))
    return panel.title(title).description(description).datasource(DATASOURCE).height(8)


def _query(measure: Measure) -> prometheus.Dataquery:
    return prometheus.Dataquery().expr(measure.expr).legend_format(measure.name)


def _table_query(measure: Measure) -> prometheus.Dataquery:
    return _query(measure).instant().format(PromQueryFormat.TABLE)


def _scatter(panel: xychart.Panel, x: Measure, y: Measure, point_size: int) -> Panel:
    def matcher(kind: str, option: object) -> xychart.MatcherConfig:
        return xychart.MatcherConfig().id(kind).options(option)

    series = (
        xychart.XYSeriesConfig()
        .frame(xychart.XychartXYSeriesConfigFrame().matcher(matcher("byIndex", 0)))
        .x(xychart.XychartXYSeriesConfigX().matcher(matcher("byName", x.name)))
        .y(xychart.XychartXYSeriesConfigY().matcher(matcher("byName", y.name)))
    )
    for axis in (x, y):
        panel.override_by_name(axis.name, _settings({"unit": axis.unit}))
    panel.mapping(SeriesMapping.MANUAL).series([series]).show(XYShowMode.POINTS)
    panel.point_size(xychart.XychartFieldConfigPointSize().fixed(point_size))
    panel.legend(_legend()).tooltip(_tooltip(style.TooltipDisplayMode.SINGLE))
    panel.build().plugin_version = XY_PLUGIN_VERSION
    return panel.axis_soft_min(0).height(11)


def _side_by_side(
    measures: Sequence[Measure], labels: Sequence[str] = ()
) -> list[model.DataTransformerConfig]:
    """One frame, with a column for each label and then for each measure."""
    names = {f"Value #{ref}": m.name for ref, m in zip(ascii_uppercase, measures, strict=False)}
    order = {column: index for index, column in enumerate([*labels, *names])}
    tidy = {"excludeByName": {"Time": True}, "indexByName": order, "renameByName": names}
    return [_transformation("merge"), _transformation("organize", **tidy)]


def _transformation(name: str, **options: Any) -> model.DataTransformerConfig:
    return model.DataTransformerConfig(id_val=name, options=options)


def _settings(values: Mapping[str, str]) -> list[model.DynamicConfigValue]:
    return [model.DynamicConfigValue(name, value) for name, value in values.items()]


def _legend() -> common.VizLegendOptions:
    legend = common.VizLegendOptions().show_legend(True).display_mode(style.LegendDisplayMode.LIST)
    return legend.placement(style.LegendPlacement.BOTTOM)


def _tooltip(mode: style.TooltipDisplayMode) -> common.VizTooltipOptions:
    return common.VizTooltipOptions().mode(mode).sort(style.SortOrder.DESCENDING)
