"""The figures that a preset declares in its `figures` option."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from keysieve.core.errors import KeysieveError
from keysieve.report.benchmarks import Benchmark
from keysieve.report.charts import Chart, Palette, Point, Series
from keysieve.report.entries import Entry, differing, label
from keysieve.report.leaderboard import interval_column, option_column, option_columns
from keysieve.report.tables import Cell, Column, Table, metric_column
from keysieve.runs.plan import CHAIN

_PER_ROW = ("group", "item")
_MOST_CATEGORIES = 60


@dataclass(frozen=True)
class Figure:
    """One declaration; docs/report.md describes its fields."""

    y: list[str]
    title: str = ""
    x: str = "run"
    series: list[str] | None = None
    kind: str = "bar"
    where: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, declared: Mapping[str, Any]) -> "Figure":
        try:
            given = {name: value for name, value in declared.items() if value is not None}
            given |= {name: _listed(given[name]) for name in ("y", "series") if name in given}
            figure = cls(**given)
            names = [
                figure.title,
                figure.x,
                *figure.y,
                *(figure.series or ()),
                *figure.where.keys(),
            ]
        except (TypeError, AttributeError) as error:
            raise KeysieveError("it needs y, and may have title, x, series, kind, where") from error
        if not figure.y or not all(isinstance(name, str) for name in names):
            raise KeysieveError("its title, x, y and series must be text")
        if figure.kind not in ("bar", "line", "table"):
            raise KeysieveError("its kind must be bar, line or table")
        return figure


def declared_figures(
    benchmark: Benchmark, palette: Palette
) -> tuple[list[Chart | Table], list[str]]:
    """Each figure, drawn from the entries that declare it, and a note for each that can't be."""
    declarations: list[Mapping[str, Any]] = []
    for entry in benchmark.entries:
        declarations += [one for one in entry.figures if one not in declarations]
    views, notes = [], []
    for declared in {repr(one): one for one in declarations}.values():
        try:
            figure = Figure.parse(declared)
            figure = replace(figure, title=figure.title or benchmark.measure(figure.y[0]).label)
            entries = [e for e in benchmark.entries if declared in e.figures and _passes(e, figure)]
            entries.sort(key=lambda entry: entry.runs[0].started)
            views.append(_view(benchmark, figure, entries, palette))
        except KeysieveError as error:
            name = declared.get("title", declared) if isinstance(declared, Mapping) else declared
            notes.append(f'The figure "{name}" was not drawn: {error}.')
    return views, notes


def _view(
    benchmark: Benchmark, figure: Figure, entries: list[Entry], palette: Palette
) -> Chart | Table:
    if not entries:
        raise KeysieveError("no run here passes its `where`")
    filters = [f"{name}={entries[0].with_caveat(str(v))}" for name, v in figure.where.items()]
    caption = benchmark.caption + (f" Only {', '.join(filters)}." if filters else "")
    if figure.kind == "table" and figure.x not in _PER_ROW:
        return Table(figure.title, _entry_columns(benchmark, figure, entries), caption)
    values, levels = _values(benchmark, figure, entries)
    places = list(dict.fromkeys(place for line in values.values() for place in line))
    if not places:
        raise KeysieveError(f"no run here has {' or '.join(figure.y)} by {figure.x}")
    numeric = all(isinstance(place, int | float) for place in places)
    if numeric:
        places.sort()
    elif figure.x == "budget":
        kept = {entry.shown("budget"): entry.metrics.get("kept_fraction", 1) for entry in entries}
        places.sort(key=kept.__getitem__)
    x = {"group": benchmark.group_noun, "item": benchmark.item_noun}.get(figure.x, figure.x)
    if figure.kind == "table":
        columns = [
            metric_column(benchmark.measure(metric), [line.get(place) for place in places], name)
            for (name, metric), line in values.items()
        ]
        return Table(figure.title, [Column(x, [Cell(str(p)) for p in places]), *columns], caption)

    categories, along, up = [], benchmark.measure(x), benchmark.measure(figure.y[0])
    if figure.kind == "bar" or not numeric:
        if len(places) > _MOST_CATEGORIES:
            caption += f" The first {_MOST_CATEGORIES} of {len(places)} are shown."
            places = places[:_MOST_CATEGORIES]
        categories = [p if isinstance(p, str) else along.text(p, short=True) for p in places]
    series = [
        Series(
            name,
            [Point(at if categories else p, line[p]) for at, p in enumerate(places) if p in line],
            palette[name],
        )
        for (name, _), line in values.items()
    ]
    bars = figure.kind == "bar"
    return Chart(figure.title, along, up, series, caption, "", bars, categories, levels)


def _values(
    benchmark: Benchmark, figure: Figure, entries: list[Entry]
) -> tuple[dict[tuple[str, str], dict[Any, float]], dict[str, float]]:
    """y by place along x, for each series and metric; and y of the entries that have no x."""
    by_metric = not any(figure.x in e.options for e in entries) and figure.x not in (
        *_PER_ROW,
        "run",
    )
    varying = differing(entries)
    # A budget moves a run along a metric's axis, so by default it does not start a new line.
    others = [name for name in varying if name not in (figure.x, "budget" if by_metric else "")]
    options = others if figure.series is None else figure.series
    if figure.x == "run":
        options = figure.series or []
    elif not by_metric and len({label(e, [*options, figure.x]) for e in entries}) < len(entries):
        options = list(dict.fromkeys(options + others))  # Or runs would hide each other.

    values: dict[tuple[str, str], dict[Any, float]] = defaultdict(dict)
    levels = {}
    for entry in entries:
        for metric in figure.y:
            parts = [_series_name(entry, options, figure.x)] if options else []
            if len(figure.y) > 1 or not parts:
                parts.append(benchmark.measure(metric).label)
            name = ": ".join(parts)
            if figure.x in _PER_ROW:
                groups = _listed(figure.where.get("group", []))
                shown = {
                    row[figure.x] for row in entry.items if not groups or row["group"] in groups
                }
                line = entry.per(figure.x, metric)
                values[name, metric] |= {key: y for key, y in line.items() if key in shown}
            elif (y := _value(entry, metric, figure)) is not None:
                if figure.x == "run":
                    place: Any = label(
                        entry, ["selector", *(n for n in varying if n not in options)]
                    )
                else:
                    place = (
                        _value(entry, figure.x, figure)
                        if by_metric
                        else _place(entry, figure, entries)
                    )
                if place is not None:
                    values[name, metric][place] = y
                elif not by_metric:
                    levels[name if options else entry.selector] = y
    return {key: line for key, line in values.items() if line}, levels


def _series_name(entry: Entry, options: Sequence[str], x: str) -> str:
    """With the selector along x, a series can't be named for it."""
    if x in CHAIN and all(entry.options.get(name) is None for name in options):
        return "default"
    return label(entry, options)


def _place(entry: Entry, figure: Figure, entries: list[Entry]) -> Any:
    """Where an option's value lies along x; None if it does not apply to the entry."""
    if figure.x == "selector":
        return entry.selector
    value = entry.options.get(figure.x)
    if figure.x == "budget":
        # Shares and counts can't lie on one numeric axis.
        mixed = {int, float} <= {type(other.options.get("budget")) for other in entries}
        if mixed or figure.kind == "bar":
            return entry.shown("budget")
    return value if value is None or type(value) in (int, float) else entry.shown(figure.x)


def _value(entry: Entry, metric: str, figure: Figure) -> float | None:
    if "group" not in figure.where and metric in entry.metrics:
        return entry.metrics[metric]
    groups = _listed(figure.where.get("group", []))
    rows = [row for row in entry.items if not groups or row["group"] in groups]
    numbers = [row[metric] for row in rows if metric in row and metric not in _PER_ROW]
    return fmean(numbers) if numbers else None


def _entry_columns(benchmark: Benchmark, figure: Figure, entries: list[Entry]) -> list[Column]:
    columns = option_columns(replace(benchmark, entries=entries), entries)
    for name in dict.fromkeys([figure.x, *(figure.series or ()), *figure.y]):
        metric, _, control = name.rpartition("_vs_")
        if name == "run" or name in CHAIN or name in (column.heading for column in columns):
            continue
        if any(name in entry.options for entry in entries):
            columns.append(option_column(name, entries))
        elif (
            metric in benchmark.measures
            and control in benchmark.controls
            and "group" not in figure.where
        ):
            columns.append(interval_column(entries, control, benchmark.measure(metric)))
        else:
            values = [_value(entry, name, figure) for entry in entries]
            columns.append(metric_column(benchmark.measure(name), values))
    return columns


def _passes(entry: Entry, figure: Figure) -> bool:
    filters = {name: wanted for name, wanted in figure.where.items() if name != "group"}
    return all(entry.options.get(name) in _listed(wanted) for name, wanted in filters.items())


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
