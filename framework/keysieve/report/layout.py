"""Laying a chart out as shapes, which keeps matplotlib and its slow start off a sweep's path."""

from dataclasses import dataclass

from keysieve.report import scales
from keysieve.report.charts import INK, Chart, Point, Series
from keysieve.report.shapes import (
    XY,
    Drawing,
    Stroke,
    Text,
    marker,
    rectangle,
    shortened,
    text_width,
)

NARROW, WIDE = 560, 1140

_HEIGHT = 250
_GRID, _AXIS, _FRONT, _WHITE = "#e6e9ed", "#5b6572", "#f7e9a8", "#ffffff"
_DASH_COLORS = (INK, "#882255", "#117733", "#332288")


@dataclass
class _Frame:
    """The plotting area. When `sideways`, the chart's x runs down it."""

    x: scales.Scale
    y: scales.Scale
    left: float
    right: float
    top: float
    bottom: float
    sideways: bool

    def at(self, x: float, y: float) -> XY:
        across, up = self.x.share(x), self.y.share(y)
        if self.sideways:
            across, up = up, 1 - across
        return self.left + across * (self.right - self.left), self.bottom + up * (
            self.top - self.bottom
        )


def lay_out(chart: Chart) -> Drawing:
    """Axes, data and legend."""
    frame = _frame(chart)
    drawing = Drawing(frame.right + 24, frame.bottom)
    _axes(drawing, frame, chart)
    if chart.front:
        _front(drawing, frame, chart)
    for index, series in enumerate(chart.series):
        if chart.bars:
            _bars(drawing, frame, chart, index)
        else:
            _line(drawing, frame, chart, series)
    for index, level in enumerate(chart.levels.values()):
        drawing.strokes.append(
            _dashes([frame.at(frame.x.low, level), frame.at(frame.x.high, level)], index)
        )
    _legend(drawing, chart)
    return drawing


def _frame(chart: Chart) -> _Frame:
    points = [point for series in chart.series for point in series.points]
    heights = [point.y for point in points] + list(chart.levels.values())
    y = scales.linear(chart.y, heights, from_zero=chart.bars)
    if chart.categories:
        x = scales.categorical([shortened(name, 44) for name in chart.categories])
    else:
        x = scales.fitting(chart.x, [point.x for point in points])
    sideways = chart.bars and chart.x.name == "run"
    left = 34 + max(map(text_width, (x if sideways else y).ticks.values()))
    slots = len(chart.categories) * (len(chart.series) if chart.bars else 1)
    if sideways:
        return _Frame(x, y, left - 16, max(NARROW, left + 260) - 24, 10, 30 + 22 * slots, True)
    width = WIDE if slots > 24 or len(chart.categories) > 12 else NARROW
    return _Frame(x, y, left, width - 24, 10, 10 + _HEIGHT, False)


def _axes(drawing: Drawing, frame: _Frame, chart: Chart) -> None:
    x_title = chart.x.label + (" (log scale)" if frame.x.log else "")
    y_title = chart.y.label + ("" if chart.y.higher_is_better else " (lower is better)")
    for tick in frame.y.ticks:
        ends = [frame.at(frame.x.low, tick), frame.at(frame.x.high, tick)]
        drawing.strokes.append(Stroke(ends, _GRID))
    for tick in () if chart.categories else frame.x.ticks:
        ends = [frame.at(tick, frame.y.low), frame.at(tick, frame.y.high)]
        drawing.strokes.append(Stroke(ends, _GRID))
    corner = [(frame.left, frame.top), (frame.left, frame.bottom), (frame.right, frame.bottom)]
    drawing.strokes.append(Stroke(corner, _AXIS))

    along_x = [(frame.at(tick, frame.y.low), text) for tick, text in frame.x.ticks.items()]
    along_y = [(frame.at(frame.x.low, tick), text) for tick, text in frame.y.ticks.items()]
    below, beside = (along_y, along_x) if frame.sideways else (along_x, along_y)
    drawing.texts += [Text(frame.left - 7, y, text, "end", color=_AXIS) for (_, y), text in beside]
    room = (frame.right - frame.left) / len(below)
    tilted = bool(chart.categories) and max(text_width(text) for _, text in below) > room
    depth = 24.0
    for (x, _), text in below:
        if tilted:
            text = shortened(text, 20)
            drawing.texts.append(Text(x + 3, frame.bottom + 10, text, "end", 50, _AXIS))
            depth = max(depth, 18 + 0.77 * text_width(text))
        else:
            drawing.texts.append(Text(x, frame.bottom + 14, text, color=_AXIS))
    middle = (frame.left + frame.right) / 2
    title = y_title if frame.sideways else x_title
    drawing.texts.append(Text(middle, frame.bottom + depth + 10, title))
    if not frame.sideways:
        drawing.texts.append(Text(10, (frame.top + frame.bottom) / 2, y_title, angle=90))
    drawing.height = frame.bottom + depth + 22


def _front(drawing: Drawing, frame: _Frame, chart: Chart) -> None:
    """Steps, as nothing was measured between two runs."""
    points = sorted(chart.front, key=lambda point: point.x)
    ends = [point.x for point in points[1:]] + [frame.x.high]
    steps = [
        frame.at(x, point.y)
        for point, end in zip(points, ends, strict=True)
        for x in (point.x, end)
    ]
    drawing.strokes.append(Stroke(steps, _FRONT, 8))


def _line(drawing: Drawing, frame: _Frame, chart: Chart, series: Series) -> None:
    places = [frame.at(point.x, point.y) for point in series.points]
    if series.joined and len(places) > 1:
        drawing.strokes.append(Stroke(places, series.color, 1.8))
    edge, fill = (_WHITE, series.color) if series.joined else (series.color, _WHITE)
    for place, point in zip(places, series.points, strict=True):
        tip = _tip(chart, series, point)
        drawing.strokes.append(Stroke(marker(*place, series.style), edge, 1, fill, tip=tip))


def _bars(drawing: Drawing, frame: _Frame, chart: Chart, index: int) -> None:
    series = chart.series[index]
    for point in series.points:
        sharing = [
            other
            for other, one in enumerate(chart.series)
            if any(neighbour.x == point.x for neighbour in one.points)
        ]
        width = min(0.8 / len(sharing), 0.6)
        start = point.x + width * (sharing.index(index) - len(sharing) / 2)
        corners = rectangle(*frame.at(start, 0), *frame.at(start + 0.92 * width, point.y))
        drawing.strokes.append(Stroke(corners, fill=series.color, tip=_tip(chart, series, point)))


def _tip(chart: Chart, series: Series, point: Point) -> str:
    x = chart.categories[int(point.x)] if chart.categories else chart.x.text(point.x)
    y = chart.y.text(point.y)
    return f"{point.name or series.name}\n{chart.x.label}: {x}\n{chart.y.label}: {y}"


def _dashes(ends: list[XY], index: int) -> Stroke:
    return Stroke(ends, _DASH_COLORS[index % len(_DASH_COLORS)], 1.2, dashed=True)


def _legend(drawing: Drawing, chart: Chart) -> None:
    left = 14.0
    x, y = left, drawing.height + 10

    def place(name: str) -> XY:
        """Write a name, and return the middle of the space for its key."""
        nonlocal x, y
        name = shortened(name, 72)
        width = 26 + text_width(name)
        if x > left and x + width > drawing.width:
            x, y = left, y + 19
        drawing.texts.append(Text(x + 24, y, name, "start"))
        x += width + 12
        drawing.height = y + 12
        return x - width - 2, y

    for series in chart.series:
        if len(chart.series) == 1 and series.name == chart.y.label:
            continue
        u, v = place(series.name)
        key = rectangle(u - 6, v - 6, u + 6, v + 6) if chart.bars else marker(u, v, series.style)
        fill = series.color if series.joined else _WHITE
        drawing.strokes.append(Stroke(key, series.color, 1, fill))
    for index, name in enumerate(chart.levels):
        u, v = place(name)
        drawing.strokes.append(_dashes([(u - 9, v), (u + 9, v)], index))
    if chart.front:
        u, v = place("Pareto front of the runs")
        drawing.strokes.append(Stroke([(u - 9, v), (u + 9, v)], _FRONT, 8))
