"""The tables that every benchmark gets."""

from collections.abc import Sequence

from keysieve.report import wording
from keysieve.report.answer import Answer, best_per_budget
from keysieve.report.benchmarks import Benchmark
from keysieve.report.entries import Entry
from keysieve.report.tables import Cell, Column, Table, metric_column
from keysieve.runs.measures import MISSING, Measure
from keysieve.runs.plan import CHAIN

_TIMES = ("time_selection_s", "time_query_s")


def leaderboard(benchmark: Benchmark, answer: Answer) -> Table:
    """Every entry, with its intervals."""
    counts = "Controls other than all keep as many points as the run, in every image."
    if any(entry.shortfall(name) for entry in benchmark.entries for name in entry.controls):
        counts = "Controls keep the run's count in every image, but for all and those marked fewer."
    measure = benchmark.measure(benchmark.primary)
    return Table(
        "Leaderboard",
        _ranking_columns(benchmark, benchmark.entries, answer),
        f"{_about_intervals(benchmark, measure)} {counts}",
        f"Within tolerance: the interval rules out a loss of "
        f"{wording.tolerance(measure, benchmark.tolerance)} against all points"
        f"{' in the best pipeline' * bool(benchmark.pipeline_options)}. Pareto: no other run "
        "scores as well with fewer points."
        + " New: from the latest command."
        * bool(benchmark.new_entries),
    )


def featured_tables(benchmark: Benchmark) -> list[Table]:
    """For each further metric that asks for it, every entry with its controls and intervals."""
    tables = []
    for name, measure in benchmark.measures.items():
        if measure.shown == "intervals" and name != benchmark.primary:
            entries = [entry for entry in benchmark.entries if name in entry.metrics]
            entries.sort(key=lambda entry: -measure.sign * entry.metrics[name])
            scores = [name, *(f"{name}_of_{control}" for control in benchmark.controls)]
            columns = [
                *option_columns(benchmark, entries),
                *_metric_columns(benchmark, entries, ["kept_fraction", *scores]),
                *(interval_column(entries, control, measure) for control in benchmark.controls),
            ]
            caption = _about_intervals(benchmark, measure)
            tables += [Table(f"By {measure.label}", columns, caption)] * bool(entries)
    return tables


def _about_intervals(benchmark: Benchmark, measure: Measure) -> str:
    return (
        f"{benchmark.caption} Differences in {measure.label}"
        f"{'' if measure.higher_is_better else ', where lower is better,'} have paired 95% "
        f"intervals over {benchmark.group_noun}s; one not marked better or worse is not "
        "distinguishable from zero."
    )


def budget_table(benchmark: Benchmark, answer: Answer) -> Table | None:
    """The top entry at each budget, where there was a choice."""
    best = best_per_budget(benchmark)
    if not 1 < len(best) < len(benchmark.entries):
        return None
    return Table(
        "Best at each budget",
        _ranking_columns(benchmark, best, answer),
        f"{benchmark.caption} The top score at each budget; a rival may be within chance.",
    )


def cost_table(benchmark: Benchmark) -> Table:
    """Bytes and time."""
    entries, noun = benchmark.entries, benchmark.item_noun
    sizes = dict.fromkeys(n for entry in entries for n in entry.metrics if n.endswith("_bytes"))
    gains, paybacks, queries = [], [], benchmark.measure("payback_queries")
    for entry in entries:
        own, everything = entry.metrics.get("time_query_s"), entry.metrics.get("time_query_all_s")
        gain = everything / own if own and everything else None
        gains.append(Cell(f"{gain:.1f}{wording.TIMES}" if gain else MISSING, gain))
        payback = entry.metrics.get("payback_queries")
        never = payback is None and gain is not None and not entry.keeps_all
        paybacks.append(Cell("never" if never else queries.text(payback), payback))
    columns = [
        *option_columns(benchmark, entries),
        *_metric_columns(benchmark, entries, (benchmark.primary, *sizes, *_TIMES)),
        Column("speed-up", gains, "query_speedup"),
        Column(queries.label, paybacks, queries.name, higher_is_better=False),
    ]
    return Table(
        "The whole cost",
        columns,
        f"{benchmark.caption} Selection time includes fitting, word search and re-detection. Query "
        f"time is per {noun}, and its speed-up is against all points. Selection has paid back once "
        "the time saved on queries equals its own.",
    )


def metrics_table(benchmark: Benchmark) -> Table:
    """All that was measured, but for the controls."""
    entries = benchmark.entries
    names = dict.fromkeys(name for entry in entries for name in entry.metrics)
    own = [n for n in names if n in benchmark.measures or ("_vs_" not in n and "_of_" not in n)]
    columns = [*option_columns(benchmark, entries), *_metric_columns(benchmark, entries, own)]
    return Table("Every metric", columns, benchmark.caption)


def option_columns(benchmark: Benchmark, entries: Sequence[Entry]) -> list[Column]:
    """The selector, and each option that differs."""
    columns = [Column("selector", [Cell(entry.selector) for entry in entries])]
    budgeted = any(entry.options.get("budget") is not None for entry in entries)
    for name in dict.fromkeys(["budget"] * budgeted + benchmark.differing):
        if name not in CHAIN:
            columns.append(option_column(name, entries))
    if any(len(entry.runs) > 1 for entry in entries):
        seeds = [len(entry.runs) for entry in entries]
        columns.append(Column("seeds", [Cell(str(number), number) for number in seeds]))
    return columns


def option_column(name: str, entries: Sequence[Entry]) -> Column:
    """One option's values. Numbers sort as numbers, and budgets by the share that they keep."""
    cells = [Cell(entry.shown(name)) for entry in entries]
    detected = max(1, *(entry.metrics.get("keypoints_detected", 1) for entry in entries))
    for cell, entry in zip(cells, entries, strict=True):
        if type(value := entry.options.get(name)) in (int, float):
            cell.order = value / detected if name == "budget" and type(value) is int else value
    return Column(name, cells)


def interval_column(entries: Sequence[Entry], control: str, measure: Measure) -> Column:
    """Each entry's difference from a control in one metric."""
    name = next((e.with_caveat(control) for e in entries if control in e.controls), control)
    cells = [_interval_cell(entry, control, measure) for entry in entries]
    for cell, entry in zip(cells, entries, strict=True):
        if cell.value is not None and entry.shortfall(control):
            cell.note += ", fewer points"
            cell.parts["fewer_points"] = entry.shortfall(control)
    return Column(f"vs {name}", cells, f"{measure.name}_vs_{name}", measure.higher_is_better)


def _is_itself(entry: Entry, control: str) -> bool:
    return entry.keeps_all if "all" in (entry.selector, control) else entry.selector == control


def _ranking_columns(
    benchmark: Benchmark, entries: Sequence[Entry], answer: Answer
) -> list[Column]:
    columns = option_columns(benchmark, entries)
    front = benchmark.pareto_front("keypoints_kept") if len(benchmark.entries) > 1 else []
    front = [entry for entry in front if not entry.is_at_chance]
    for cell, entry in zip(columns[0].cells, entries, strict=True):
        baseline = benchmark.baseline
        marks = {
            "recommended": answer.is_advised and entry is answer.entry,
            "within tolerance": not entry.keeps_all and baseline and baseline.is_within(entry),
            "Pareto": entry in front,
            "new": entry in benchmark.new_entries,
        }
        cell.badges = [mark for mark, holds in marks.items() if holds]
    metrics = (benchmark.primary, "kept_fraction", "keypoints_kept", "storage_bytes")
    return [
        *columns,
        *_metric_columns(benchmark, entries, metrics),
        *(interval_column(entries, control, entries[0].measure) for control in benchmark.controls),
    ]


def _metric_columns(
    benchmark: Benchmark, entries: Sequence[Entry], metrics: Sequence[str]
) -> list[Column]:
    columns = [
        metric_column(benchmark.measure(name), [e.metrics.get(name) for e in entries])
        for name in metrics
    ]
    return [column for column in columns if column.numeric]


def _interval_cell(entry: Entry, control: str, measure: Measure) -> Cell:
    # A run is not evidence about itself.
    if _is_itself(entry, control) or (interval := entry.against(control, measure.name)) is None:
        return Cell(MISSING)
    scores = (entry.metrics[name] for name in (measure.name, f"{measure.name}_of_{control}"))
    text, note = wording.signed(measure.difference(*scores)), "(too few groups)"
    if interval.low is not None and interval.high is not None:
        note = f"({wording.signed(interval.low)} to {wording.signed(interval.high)})"
    verdict = interval.verdict(measure.sign)
    tone = verdict if verdict in ("better", "worse") else ""
    parts: dict[str, float | str | None] = {
        "low": interval.low,
        "high": interval.high,
        "verdict": verdict,
    }
    return Cell(f"{text} {tone}".strip(), interval.mean, note, parts, tone)
