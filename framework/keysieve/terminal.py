"""What runs and sweeps print. Names go out as plain text, never as markup."""

import sys
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from keysieve.metrics.intervals import MIN_GROUPS
from keysieve.results import Result

_SHOWN = {
    "matching": ("precision", "match_yield", "correct_matches", "repeatability", "matching_score"),
    "retrieval": (
        "map_without_self", "map_easy", "map_hard", "ns_score", "precision_at_1", "precision_at_10",
    ),
}  # fmt: skip
_SIZES = ("keypoints_kept", "kept_fraction", "storage_bytes", "storage_saved", "index_bytes")
_STAGES = (
    "detect", "vocabulary", "words", "fit", "select", "encode", "index", "reduce", "match",
    "verify",
)  # fmt: skip
_STYLES = {"better": "green", "worse": "red"}


def _console() -> Console:
    # A log has no width, and cutting figures short there would lose them.
    return Console(highlight=False, markup=False, width=None if sys.stdout.isatty() else 200)


def _table(*headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=False)
    for position, header in enumerate(headers):
        table.add_column(Text(header), justify="right" if position else "left", overflow="fold")
    return table


def _number(name: str, value: float | None) -> str:
    if value is None:
        return ""
    if name.endswith("_bytes"):
        unit, size = ("MB", 1e6) if value >= 1e6 else ("kB", 1e3)
        return f"{value / size:,.1f} {unit}"
    if name in ("kept_fraction", "storage_saved"):
        return f"{value:.1%}"
    if name.endswith("_s"):
        return f"{value:,.1f} s" if value >= 1 else f"{value * 1000:.3g} ms"
    return f"{value:,.1f}" if name in ("keypoints_kept", "correct_matches") else f"{value:.3f}"


def _name(result: Result) -> str:
    return "".join([result.name, *(f" ({name}: {note})" for name, note in result.caveats.items())])


def _verdict(result: Result, control: str, *, brief: bool = False) -> Text:
    if (verdict := result.verdicts.get(control)) is None:
        return Text()
    label = f"{result.primary}_vs_{control}"
    text = f"{result.metrics[label]:+.3f}"
    if f"{label}_low" not in result.metrics:
        why = f"no verdict: an interval needs {MIN_GROUPS} sequences or landmarks"
        return Text(f"{text} {'no interval' if brief else why}")
    if not brief:
        text += f" [{result.metrics[f'{label}_low']:+.3f}, {result.metrics[f'{label}_high']:+.3f}]"
    fewer = " (it keeps fewer points)" if result.shortfall(control) else ""
    return Text(f"{text} {verdict}{fewer}", _STYLES.get(verdict, ""))


def _data_line(result: Result) -> str:
    data = result.provenance["dataset"]
    items = "pairs" if result.task == "matching" else "queries"
    notes = [f"{data['images']:,} images", f"{data['items']:,} {items} in {data['groups']} groups"]
    notes += ["synthetic"] * data["synthetic"]
    notes += [f"{len(data['skipped'])} images skipped"] * bool(data["skipped"])
    return f"{data['name']}: {', '.join(notes)}"


def warn(message: str) -> None:
    """Print a warning."""
    print(f"Warning: {message}", file=sys.stderr)


def show_run(result: Result) -> None:
    """The table that ends a single run."""
    console, metrics = _console(), result.metrics
    console.print(Text(_name(result), "bold"), _data_line(result), sep="\n", soft_wrap=True)
    table = _table("", "this run", *result.controls)
    for name in dict.fromkeys((result.primary, *_SHOWN[result.task], *_SIZES)):
        if name in metrics:
            columns = (metrics, *result.controls.values())
            style = "bold" if name == result.primary else None
            table.add_row(name, *(_number(name, c.get(name)) for c in columns), style=style)
    console.print(table)
    for line in _findings(result):
        console.print(line, soft_wrap=True)
    if result.verdicts:
        console.print(f"Difference in {result.primary}, with its 95% interval:")
    for control in result.verdicts:
        console.print(f"  against {control:<10}", _verdict(result, control), soft_wrap=True)

    stages = {stage: metrics.get(f"time_{stage}_s", 0) for stage in _STAGES}
    costs = [f"{stage} {_number('_s', value)}" for stage, value in stages.items() if value]
    query = f"A query takes {_number('_s', metrics['time_query_s'])}"
    if metrics.get("time_query_all_s", metrics["time_query_s"]) != metrics["time_query_s"]:
        query += f" against {_number('_s', metrics['time_query_all_s'])} with all points; "
        count = metrics.get("payback_queries")
        query += "no time is saved" if count is None else f"selection pays off after {count:,}"
    lines = [f"Cost, summed over threads: {', '.join(costs)}.", f"{query}."]
    console.print(
        "", *lines, _waited(result), f"Saved in {result.folder}", sep="\n", soft_wrap=True
    )
    for warning in result.warnings:
        warn(warning)


def _findings(result: Result) -> list[str]:
    """The numbers that fitting arrived at, such as eq. 9's gamma and n."""
    return [
        f"The {model} found {', '.join(f'{name}={value:.4g}' for name, value in found.items())}."
        for model, about in result.provenance["fitted_on"].items()
        if (found := about["found"])
    ]


def _waited(result: Result) -> str:
    new = [stage for stage in result.provenance["computed"] if stage != "previews"]
    computed = f"computed {', '.join(new)}" if new else "all from the cache"
    return f"Took {_number('_s', result.metrics['time_wall_s'])}; {computed}."


def show_job(result: Result) -> None:
    """One line for a job of a sweep, as it ends."""
    if result.status == "failed":
        print(f"FAILED {result.name}: {result.error}", file=sys.stderr, flush=True)
    else:
        score = _number(result.primary, result.metrics[result.primary])
        line = f"{_name(result)}: {result.primary} {score}."
        print(line, *_findings(result), _waited(result), flush=True)


def show_sweep(results: Sequence[Result]) -> None:
    """A table for each benchmark, and then the failures."""
    console = _console()
    finished = [result for result in results if result.status == "finished"]
    for benchmark in dict.fromkeys(result.benchmark for result in finished):
        runs = [result for result in finished if result.benchmark == benchmark]
        controls = list(dict.fromkeys(name for run in runs for name in run.verdicts))
        shown = ("kept_fraction", runs[0].primary)
        table = _table("run", "kept", shown[1], *(f"against {name}" for name in controls))
        words = [_name(run).split() for run in runs]
        shared = set.intersection(*map(set, words)) if len(runs) > 1 else set()
        for run, name in zip(runs, words, strict=True):
            table.add_row(
                Text(" ".join(word for word in name if word not in shared) or run.name),
                *(_number(metric, run.metrics[metric]) for metric in shown),
                *(_verdict(run, control, brief=True) for control in controls),
            )
        title = " ".join(word for word in words[0][1:] if word in shared)
        console.print("", Text(f"{_data_line(runs[0])}. {title}", "bold"), sep="\n", soft_wrap=True)
        console.print(table)
    for warning in dict.fromkeys(warning for result in results for warning in result.warnings):
        warn(warning)
    if failed := [result for result in results if result.status == "failed"]:
        print(f"{len(failed)} of {len(results)} jobs failed:", file=sys.stderr)
        for error in dict.fromkeys(result.error for result in failed):
            names = "; ".join(result.name for result in failed if result.error == error)
            print(f"  {names}\n    {error}", file=sys.stderr)
