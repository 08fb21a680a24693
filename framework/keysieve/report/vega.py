"""A chart as one Vega-Lite specification, which the page and the exported figure both draw.

Users' text goes only into data, titles and scale domains, and never into an expression.
"""

import textwrap
from math import floor, log10
from typing import Any

from keysieve.core.texts import printable
from keysieve.report.charts import INK, Chart, Point, Series
from keysieve.runs.measures import Measure

Spec = dict[str, Any]

_SOFT, _FRONT = "#5b6572", "#dfe3e8"
_FRONT_NAME = "Pareto front"
_SHAPES = (
    *("circle", "square", "triangle-up", "diamond", "cross"),
    *("triangle-down", "triangle-right", "triangle-left"),
)
_DASHES = ([6, 3], [2, 2], [10, 3, 2, 3], [1, 5], [12, 6], [6, 3, 2, 3, 2, 3])
_HEIGHT, _BAR, _LETTER = 230, 13, 6.6
_FIGURE_WIDTH = 420  # In a column of a two-column paper, the text is then of about 7 points.
_WHOLE_WIDTH = f"(containerSize()[0] || {_FIGURE_WIDTH})"
_LONGEST_NAME = 44
_WIDE_RANGE = 8
_TICKS = {
    "bytes": "replace(replace(format(datum.value, '.3~s'), /([0-9.]+)/, '$1 '), /$/, 'B')",
    "seconds": "abs(datum.value) < 1 && datum.value ? format(1e3 * datum.value, '.3~r') + ' ms'"
    " : format(datum.value, ',.3~r') + ' s'",
    "share": "format(datum.value, '.3~p')",
}
_TEXT = {"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal"}


def specification(chart: Chart) -> Spec:
    """The chart, as wide as whatever holds it."""
    names = [series.name for series in chart.series] + [*chart.levels]
    longest = min(max(map(len, names)), _LONGEST_NAME)
    columns = {"expr": f"max(1, floor(({_WHOLE_WIDTH} - 60) / {round(_LETTER * longest) + 30}))"}
    legend = {"orient": "bottom", "columns": columns, "labelLimit": 300, "symbolLimit": 0}
    rows = [_row(chart, series, point) for series in chart.series for point in series.points]
    for number, row in enumerate(rows):
        row["order"] = number
    return {
        "description": printable(chart.title),
        "width": "container",
        "autosize": {"type": "fit-x", "contains": "padding"},
        "data": {"values": rows},
        **(_bars(chart) if chart.bars else _lines(chart)),
        "config": {
            "font": "Liberation Sans, Arial, Helvetica, sans-serif",
            "view": {"stroke": None},
            "axis": _TEXT | {"labelColor": _SOFT, "titleColor": INK, "gridColor": "#e6e9ed"},
            "legend": _TEXT | legend | {"layout": {"bottom": {"direction": "vertical"}}},
        },
        "usermeta": {"title": _title(chart), "width": _FIGURE_WIDTH},
    }


def standalone(chart: Chart) -> Spec:
    """The chart with its title and its data's name, as a figure that is shown without the page."""
    spec = specification(chart)
    return {**spec, **spec["usermeta"]}


def _title(chart: Chart) -> Spec:
    return {
        "text": textwrap.wrap(printable(chart.title), 50),
        "subtitle": textwrap.wrap(printable(chart.source), 62),
        **{"anchor": "start", "fontSize": 13, "subtitleFontSize": 11, "subtitleColor": _SOFT},
    }


def _row(chart: Chart, series: Series, point: Point) -> Spec:
    x = chart.categories[int(point.x)] if chart.categories else chart.x.text(point.x)
    values = f"{chart.x.label}: {x}; {chart.y.label}: {chart.y.text(point.y)}"
    return {
        "x": printable(x) if chart.categories else point.x,
        "y": point.y,
        "series": printable(series.name),
        "budget": point.budget,
        "joined": series.joined,
        "tip": printable(f"{point.name or series.name} \N{EM DASH} {values}"),
    }


def _shortened(most: int) -> str:
    half = most // 2
    ends = f"slice(datum.label, 0, {half}) + '…' + slice(datum.label, {1 - half})"
    return f"length(datum.label) > {most} ? {ends} : datum.label"


def _colors(chart: Chart, symbol: str) -> Spec:
    colors = {printable(series.name): series.color for series in chart.series}
    is_plain = [*colors] == [printable(chart.y.label)]
    legend = {"title": None, "symbolType": symbol, "labelExpr": _shortened(_LONGEST_NAME)}
    return {
        "field": "series",
        "scale": {"domain": [*colors], "range": [*colors.values()]},
        "legend": None if is_plain else legend | {"symbolOpacity": 1, "symbolStrokeWidth": 3},
    }


def _quantity(field: str, measure: Measure, title: str, scale: Spec) -> Spec:
    axis: Spec = {"tickCount": 5, "labelSeparation": 6, "labelFlush": False, "format": ",~r"}
    if measure.unit in _TICKS:
        axis["labelExpr"] = _TICKS[measure.unit]
    about = {"field": field, "type": "quantitative", "title": printable(title)}
    return about | {"scale": scale, "axis": axis}


def _value_axis(chart: Chart, scale: Spec) -> Spec:
    direction = "" if chart.y.higher_is_better else " (lower is better)"
    return _quantity("y", chart.y, chart.y.label + direction, scale)


def _categories(chart: Chart, axis: Spec) -> Spec:
    scale = {"domain": [*map(printable, chart.categories)]}
    return {"field": "x", "type": "nominal", "scale": scale, "axis": axis}


def _levels(chart: Chart, channel: str) -> list[Spec]:
    names = [*map(printable, chart.levels)]
    dashes = {
        "field": "name",
        "scale": {"domain": names, "range": _DASHES},
        "legend": {"title": None, "labelExpr": _shortened(_LONGEST_NAME)},
    }
    layer = {
        "data": {"values": [{"name": printable(n), "y": y} for n, y in chart.levels.items()]},
        "mark": {"type": "rule", "color": INK},
        "encoding": {channel: {"field": "y", "type": "quantitative"}, "strokeDash": dashes},
    }
    return [layer] * bool(names)


def _bars(chart: Chart) -> Spec:
    """Sideways, so that any number of names can be read, also on a phone."""
    places = [point.x for series in chart.series for point in series.points]
    together = max(map(places.count, set(places)))
    axis: Spec = {"title": None, "ticks": False, "labelPadding": 5, "labelLimit": 300}
    narrow, wide = _shortened(22), _shortened(_LONGEST_NAME)
    axis["labelExpr"] = f"{_WHOLE_WIDTH} > 480 ? ({wide}) : ({narrow})"
    encoding = {
        "x": _value_axis(chart, {"zero": True}) | {"stack": None},
        "y": _categories(chart, axis),
        "color": _colors(chart, "square"),
        "description": {"field": "tip"},
    }
    if together > 1:
        order = [printable(series.name) for series in chart.series]
        encoding["yOffset"] = {"field": "series", "scale": {"domain": order}}
    lanes = len(chart.series) if together > 1 else 1
    return {
        "height": len(chart.categories) * (lanes * max(_BAR - lanes, 6) + 9),
        "layer": [{"mark": "bar", "encoding": encoding}, *_levels(chart, "x")],
    }


def _lines(chart: Chart) -> Spec:
    places = [point.x for series in chart.series for point in series.points]
    if chart.categories:
        axis = {"labelAngle": -45, "labelLimit": 110, "labelOverlap": True}
        x = _categories(chart, axis) | {"title": printable(chart.x.label)}
    else:
        is_log = min(places) > 0 and max(places) >= _WIDE_RANGE * min(places)
        scale: Spec = {"type": "log"} if is_log else {"zero": False}
        scale |= {"padding": 14, "nice": False}
        x = _quantity("x", chart.x, chart.x.label + " (log scale)" * is_log, scale)
        if is_log:  # Else each decade gets nine lines.
            low, high = (floor(log10(end(places))) for end in (min, max))
            steps = (1, 2, 5) if high - low < 3 else (1,)
            x["axis"]["values"] = [n * 10.0**power for power in range(low, high + 1) for n in steps]
            x["axis"]["tickCount"] = 30
    shared = {
        "x": x,
        "y": _value_axis(chart, {"zero": False, "padding": 12, "nice": False}),
        "color": _colors(chart, "stroke"),
    }
    markers = shared | {"description": {"field": "tip"}}
    layers = [
        *_front(chart),
        *_levels(chart, "y"),
        {
            "transform": [{"filter": "datum.joined"}],
            "mark": {"type": "line", "strokeWidth": 1.8, "aria": False},
            "encoding": shared | {"order": {"field": "order"}},
        },
    ]
    if 0 < len(chart.budgets) <= len(_SHAPES):
        shapes = {"domain": [*chart.budgets], "range": _SHAPES}
        columns = {"expr": f"max(1, floor(({_WHOLE_WIDTH} - 110) / 85))"}
        legend: Spec = {"title": "budget", "titleOrient": "left", "symbolFillColor": _SOFT}
        legend |= {"symbolStrokeWidth": 0, "columns": columns}
        markers["shape"] = {"field": "budget", "scale": shapes, "legend": legend}
    elif chart.budgets:
        layers += _budget_labels(chart)
    mark = {"type": "point", "filled": True, "size": 70, "opacity": 1}
    faint = {"condition": {"test": "datum.joined", "value": 1}, "value": 0.5}
    layers.append({"mark": mark, "encoding": markers | {"opacity": faint}})
    return {"height": _HEIGHT, "layer": layers}


def _on_front(chart: Chart) -> Spec:
    rows = [{"x": p.x, "y": p.y, "budget": p.budget, "name": _FRONT_NAME} for p in chart.front]
    places = {axis: {"field": axis, "type": "quantitative"} for axis in "xy"}
    return {"data": {"values": rows}, "encoding": places}


def _front(chart: Chart) -> list[Spec]:
    """Steps, as nothing was measured between two runs."""
    layer = _on_front(chart)
    layer["mark"] = {"type": "line", "interpolate": "step-after", "strokeWidth": 8, "aria": False}
    legend = {"title": None, "symbolType": "stroke", "symbolStrokeWidth": 8}
    layer["encoding"]["stroke"] = {"field": "name", "scale": {"range": [_FRONT]}, "legend": legend}
    return [layer] * (len(chart.front) > 1)


def _budget_labels(chart: Chart) -> list[Spec]:
    """With more budgets than there are markers, those on the front are written out."""
    layer = _on_front(chart) | {"mark": {"type": "text", "dy": -11, "fontSize": 11}}
    layer["encoding"]["text"] = {"field": "budget"}
    return [layer]
