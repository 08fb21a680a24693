"""The charts that every benchmark gets: quality against each cost, and by group."""

from collections import defaultdict
from statistics import fmean, mode

from keysieve.report.answer import answer, best_per_budget
from keysieve.report.benchmarks import Benchmark
from keysieve.report.charts import COLORS, Chart, Point, Series
from keysieve.report.entries import Entry, label
from keysieve.report.leaderboard import option_columns
from keysieve.report.tables import Table, metric_column
from keysieve.runs.measures import Measure

COSTS = ("keypoints_kept", "storage_bytes", "time_query_s", "time_selection_s", "time_extract_s")
MOST_GROUPS = 16
_MOST_BARS = 4
_OTHER_DIALS = ("detector.threshold", "max_size")


def tradeoff_charts(benchmark: Benchmark) -> list[Chart]:
    """One chart per cost. A line joins the budgets of one selector."""
    curves = defaultdict(list)
    for entry in benchmark.entries:
        curves[_curve(benchmark, entry)].append(entry)
    # Colours run out, so they go to the curves on the front, and then to the best.
    front = benchmark.pareto_front("keypoints_kept")
    named = sorted(curves, key=lambda name: not any(entry in front for entry in curves[name]))
    named = sorted(named[: len(COLORS)])
    charts, measure = [], benchmark.measure(benchmark.primary)
    better = "Up" if measure.higher_is_better else "Down"
    for cost in COSTS:
        if not (front := benchmark.pareto_front(cost)):
            continue
        rest = [entry for name in curves if name not in named for entry in curves[name]]
        series = [
            Series("other runs", _points(benchmark, rest, cost), None, joined=False),
            *_control_series(benchmark, cost, len(named)),
            *(
                Series(name, _points(benchmark, curves[name], cost), style)
                for style, name in enumerate(named)
            ),
        ]
        charts.append(
            Chart(
                f"Quality against {benchmark.measure(cost).label}",
                benchmark.measure(cost),
                measure,
                [one for one in series if one.points],
                f"{benchmark.caption} {better} and to the left is better.",
                levels=_all_points_level(benchmark),
                front=_points(benchmark, front, cost) if len(benchmark.entries) > 1 else (),
            )
        )
    return charts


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


def group_views(benchmark: Benchmark) -> tuple[Chart, Table] | None:
    """Quality per landmark or sequence: a chart of the leading entries, and a table of all."""
    metric, entries, noun = benchmark.primary, benchmark.entries, benchmark.group_noun
    measure = benchmark.measure(metric)
    scores = {entry: entry.per("group", metric) for entry in entries}
    everything = {entry: entry.per("group", f"{metric}_of_all") for entry in entries}
    chosen = answer(benchmark).entry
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

    leaders = [
        entry
        for entry in dict.fromkeys([chosen, *best_per_budget(benchmark), *entries])
        if not (everything[chosen] and entry.options.get("selector") == "all" and entry.keeps_all)
        or entry is chosen
    ]
    baseline = "all points"
    if benchmark.pipeline_options:
        baseline += f", {label(chosen, benchmark.pipeline_options)}"
    series = [Series(baseline, bars(everything[chosen]), None)] * bool(everything[chosen]) + [
        Series(benchmark.label(entry), bars(scores[entry]), style)
        for style, entry in enumerate(leaders[:_MOST_BARS])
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
    depth = sum(abs(difference) > step * measure.margin(baseline) for step in (1, 2.5, 7.5))
    return f"{'gain' if difference > 0 else 'loss'}{depth}" if depth else ""


def _points(benchmark: Benchmark, entries: list[Entry], cost: str) -> list[Point]:
    """In order of size, which is the order of their budgets even where times are noisy."""
    return [
        Point(entry.metrics[cost], entry.quality, benchmark.label(entry))
        for entry in sorted(entries, key=lambda entry: entry.metrics.get("keypoints_kept", 0))
        if cost in entry.metrics
    ]


def _all_points_level(benchmark: Benchmark) -> dict[str, float]:
    name = f"{benchmark.primary}_of_all"
    values = [entry.metrics[name] for entry in benchmark.entries if name in entry.metrics]
    if not values:
        return {}
    if benchmark.pipeline_options:
        return {
            "all points, best pipeline": (max if benchmark.measure(name).higher_is_better else min)(
                values
            )
        }
    return {"all points": fmean(values)}


def _control_series(benchmark: Benchmark, cost: str, first_style: int) -> list[Series]:
    """Controls that nobody ran as a selector, so that even one run has something beside it."""
    selectors = {entry.selector for entry in benchmark.entries}
    controls = [name for name in benchmark.controls if name not in ("all", *selectors)]
    if benchmark.pipeline_options or first_style + len(controls) > len(COLORS):
        return []
    series = []
    for style, control in enumerate(controls, first_style):
        x, y = f"{cost}_of_{control}", f"{benchmark.primary}_of_{control}"
        name = f"{benchmark.entries[0].with_caveat(control)} (control)"
        points = [
            Point(entry.metrics[x], entry.metrics[y], f"{name} for {benchmark.label(entry)}")
            for entry in benchmark.entries
            if x in entry.metrics and y in entry.metrics and not entry.keeps_all
        ]
        series.append(Series(name, points, style, joined=False))
    return series
