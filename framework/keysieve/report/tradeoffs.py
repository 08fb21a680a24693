"""The charts that every benchmark gets: quality against each cost, and by group."""

from collections import defaultdict
from statistics import mode

from keysieve.core.settings import DEFAULT_TOLERANCE
from keysieve.report.answer import best_per_budget
from keysieve.report.benchmarks import Benchmark
from keysieve.report.charts import COLORS, GREY, INK, Chart, Palette, Point, Series
from keysieve.report.entries import Entry, label
from keysieve.report.leaderboard import option_columns
from keysieve.report.tables import Table, metric_column
from keysieve.runs.measures import Measure

COSTS = ("keypoints_kept", "storage_bytes", "time_query_s", "time_selection_s", "time_extract_s")
MOST_GROUPS = 16
_MOST_BARS = 3
_OTHER_DIALS = ("detector.threshold", "max_size")


def tradeoff_charts(benchmark: Benchmark, palette: Palette) -> list[Chart]:
    """One chart per cost. A line joins the budgets of one selector."""
    curves = defaultdict(list)
    for entry in benchmark.entries:
        curves[_curve(benchmark, entry)].append(entry)
    # Colours run out, so they go to the curves on the front, and then to the best.
    front = benchmark.pareto_front("keypoints_kept")
    named = sorted(curves, key=lambda name: not any(entry in front for entry in curves[name]))
    colors = {name: palette[name] for name in sorted(named[: len(COLORS)])}
    rest = [entry for name in curves if name not in colors for entry in curves[name]]
    by_size = sorted(benchmark.entries, key=lambda entry: entry.metrics["kept_fraction"])
    is_budgeted = any(entry.options.get("budget") is not None for entry in by_size)
    charts, measure = [], benchmark.measure(benchmark.primary)
    for cost in COSTS:
        if not (front := benchmark.pareto_front(cost)):
            continue
        series = [
            *(Series(n, _points(benchmark, curves[n], cost), color) for n, color in colors.items()),
            *_control_series(benchmark, cost, palette, len(COLORS) - len(colors)),
            Series("other runs", _points(benchmark, rest, cost), GREY, joined=False),
        ]
        charts.append(
            Chart(
                f"Quality against {benchmark.measure(cost).label}",
                benchmark.measure(cost),
                measure,
                [one for one in series if one.points],
                benchmark.caption,
                f"{'Up' if measure.higher_is_better else 'Down'} and to the left is better.",
                levels=_all_points_level(benchmark),
                front=_points(benchmark, front, cost),
                budgets=[*dict.fromkeys(map(_budget, by_size))] if is_budgeted else (),
            )
        )
    return charts


def _budget(entry: Entry) -> str:
    return "none" if entry.options.get("budget") is None else entry.shown("budget")


def _curve(benchmark: Benchmark, entry: Entry) -> str:
    """Runs that thin by the detector's threshold, or by shrinking, make a curve as budgets do."""
    turned = [
        dial
        for dial in _OTHER_DIALS
        if dial in benchmark.differing
        and entry.options.get(dial) != mode(e.options.get(dial) for e in benchmark.entries)
    ]
    if entry.selector == "all" and entry.keeps_all and len(turned) == 1:
        return f"{benchmark.label(entry, without=['budget', *_OTHER_DIALS])} by {turned[0]}"
    return benchmark.label(entry, without=["budget", *(set(_OTHER_DIALS) - set(turned))])


def group_views(
    benchmark: Benchmark, chosen: Entry, palette: Palette
) -> tuple[Chart, Table] | None:
    """Quality per landmark or sequence: a chart of the leading entries, and a table of all."""
    metric, entries, noun = benchmark.primary, benchmark.entries, benchmark.group_noun
    measure = benchmark.measure(metric)
    scores = {entry: entry.per("group", metric) for entry in entries}
    everything = {entry: entry.per("group", f"{metric}_of_all") for entry in entries}
    groups, caption = list(scores[chosen]), benchmark.caption
    if not groups:
        return None
    if len(groups) > MOST_GROUPS:
        caption += (
            f" These are the {MOST_GROUPS} of {len(groups)} {noun}s where "
            f"{benchmark.label(chosen)} fares worst; each run's items.csv has them all."
        )
        groups.sort(key=lambda n: measure.sign * (scores[chosen][n] - everything[chosen].get(n, 0)))
        groups = groups[:MOST_GROUPS]

    def bars(values: dict[str, float]) -> list[Point]:
        return [Point(at, values[name]) for at, name in enumerate(groups) if name in values]

    # One bar a curve, at the chosen budget where possible, so that a colour keeps its meaning.
    alike = [entry for entry in entries if entry.shown("budget") == chosen.shown("budget")]
    leaders: dict[str, Entry] = {}
    for entry in (chosen, *alike, *best_per_budget(benchmark), *entries):
        is_baseline = everything[chosen] and entry.selector == "all" and entry.keeps_all
        if entry is chosen or not is_baseline:
            leaders.setdefault(_curve(benchmark, entry), entry)
    baseline = "all points"
    if benchmark.pipeline_options:
        baseline += f", {label(chosen, benchmark.pipeline_options)}"
    series = [Series(baseline, bars(everything[chosen]), INK)] * bool(everything[chosen]) + [
        Series(benchmark.label(entry), bars(scores[entry]), palette[curve])
        for curve, entry in [*leaders.items()][:_MOST_BARS]
    ]
    columns = option_columns(benchmark, entries)
    for name in groups:
        column = metric_column(measure, [scores[entry].get(name) for entry in entries], name)
        for cell, entry in zip(column.cells, entries, strict=True):
            if cell.value is not None and name in everything[entry]:
                cell.tone = _shade(measure, cell.value, everything[entry][name])
        columns.append(column)
    title = f"Quality per {noun}"
    return (
        Chart(
            title, benchmark.measure(noun), measure, series, caption, bars=True, categories=groups
        ),
        Table(f"{title}, every run", columns, f"{caption} Values are {measure.label}."),
    )


def _shade(measure: Measure, value: float, baseline: float) -> str:
    difference = measure.sign * (value - baseline)
    depth = sum(
        abs(difference) > step * measure.margin(DEFAULT_TOLERANCE, baseline)
        for step in (1, 2.5, 7.5)
    )
    return f"{'gain' if difference > 0 else 'loss'}{depth}" if depth else ""


def _points(benchmark: Benchmark, entries: list[Entry], cost: str) -> list[Point]:
    """In order of size, which is the order of their budgets even where times are noisy."""
    return [
        Point(entry.metrics[cost], entry.quality, benchmark.label(entry), _budget(entry))
        for entry in sorted(entries, key=lambda entry: entry.metrics.get("keypoints_kept", 0))
        if cost in entry.metrics
    ]


def _all_points_level(benchmark: Benchmark) -> dict[str, float]:
    name = "all points, best pipeline" if benchmark.pipeline_options else "all points"
    return {name: benchmark.baseline.quality} if benchmark.baseline else {}


def _control_series(benchmark: Benchmark, cost: str, palette: Palette, room: int) -> list[Series]:
    """Controls that nobody ran as a selector, so that even one run has something beside it."""
    selectors = {entry.selector for entry in benchmark.entries}
    controls = [name for name in benchmark.controls if name not in ("all", *selectors)]
    if benchmark.pipeline_options or len(controls) > room:
        return []
    series = []
    for control in controls:
        x, y = f"{cost}_of_{control}", f"{benchmark.primary}_of_{control}"
        name = f"{benchmark.entries[0].with_caveat(control)} (control)"
        points = [
            Point(e.metrics[x], e.metrics[y], f"{name} for {benchmark.label(e)}", _budget(e))
            for e in benchmark.entries
            if x in e.metrics and y in e.metrics and not e.keeps_all
        ]
        series.append(Series(name, points, palette[name], joined=False))
    return series
