"""What runs and sweeps print. Names go out as plain text, never as markup."""

import shlex
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from keysieve.contracts.datasets import MIN_GROUPS
from keysieve.core.errors import warn
from keysieve.core.texts import printable
from keysieve.runs.measures import MINUS, Measure, count
from keysieve.runs.results import Result

if TYPE_CHECKING:
    from keysieve.experiments.objectives import Best
    from keysieve.report.sections import Section

_SIZES = ("keypoints_kept", "kept_fraction", "storage_bytes", "storage_saved")
_NOT_STAGES = (
    "time_selection_s", "time_extract_s", "time_extract_all_s", "time_query_s", "time_query_all_s",
    "time_wall_s",
)  # fmt: skip
_WIDE = 135
_STYLES = {"better": "green", "worse": "red"}


def _console() -> Console:
    # A log has no width, and cutting figures short there would lose them.
    return Console(highlight=False, markup=False, width=None if sys.stdout.isatty() else 200)


def _table(*headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=False)
    for position, header in enumerate(headers):
        table.add_column(Text(header), justify="right" if position else "left", overflow="fold")
    return table


def _name(result: Result) -> str:
    return "".join([result.name, *(f" ({name}: {note})" for name, note in result.caveats.items())])


def _number(result: Result, name: str, control: str | None = None) -> str:
    value = (result.metrics if control is None else result.controls[control]).get(name)
    return "" if value is None else result.measure(name).text(value).replace(MINUS, "-")


def _verdict(result: Result, measure: Measure, control: str, *, brief: bool = False) -> Text:
    if control not in result.verdicts or measure.name not in result.metrics:
        return Text()
    interval = result.against(control, measure.name)
    scores = (metrics[measure.name] for metrics in (result.metrics, result.controls[control]))
    text = f"{measure.difference(*scores):+.3f}"
    if interval.low is None or interval.high is None:
        why = f"no verdict: an interval needs {count(MIN_GROUPS, result.provenance['nouns'][1])}"
        return Text(f"{text} {'no interval' if brief else why}")
    text += f" [{interval.low:+.3f}, {interval.high:+.3f}]"
    verdict = interval.verdict(measure.sign)
    fewer = " (it keeps fewer points)" if result.shortfall(control) else ""
    words = "unclear" if brief and verdict not in _STYLES else verdict
    return Text(f"{text} {words}{fewer}", _STYLES.get(verdict, ""))


def _direction(measure: Measure) -> str:
    return measure.label + ("" if measure.higher_is_better else " (lower is better)")


def _data_line(result: Result) -> str:
    data, item = result.provenance["dataset"], result.provenance["nouns"][0]
    notes = [count(data["images"], "image")]
    notes += [f"{count(data['items'], item)} in {count(data['groups'], 'group')}"]
    notes += ["synthetic"] * data["synthetic"]
    notes += [f"{len(data['skipped'])} images skipped"] * bool(data["skipped"])
    return "; ".join([f"{data['name']}: {', '.join(notes)}", *data.get("caveats", ())])


def _plain(text: str) -> str:
    return printable(text).replace(MINUS, "-")


def _about(section: "Section") -> str:
    benchmark = section.benchmark
    notes = [*benchmark.distinction, *benchmark.marks, count(len(benchmark.entries), "run")]
    return _plain(f"{section.title} ({', '.join(notes)})")


def show_answers(sections: Sequence["Section"]) -> None:
    """What the report opens with."""
    console = _console()
    for section in sections:
        answer, width = section.answer, console.width if sys.stdout.isatty() else sys.maxsize
        headline = Text(_plain(answer.headline), "bold green" if answer.status == "use" else "bold")
        console.print("", _about(section), headline, sep="\n", soft_wrap=True)
        for heading, text in answer.lines.items():
            start, indent = f"  {heading:<11}", " " * 13
            print(
                textwrap.fill(_plain(text), width, initial_indent=start, subsequent_indent=indent)
            )
        if answer.command:
            print(f"  {'Apply it':<11}{_plain(answer.command)}")
    print()


def show_page(page: Path | None, sections: Sequence["Section"] = ()) -> None:
    """The last lines: the headlines again, as tables may have pushed them off the screen."""
    for section in sections:
        _console().print(
            Text(_plain(f"{section.title}: {section.answer.headline}."), "bold"), soft_wrap=True
        )
    if page is not None:
        print(f"Report: {page}")


def show_run(result: Result) -> None:
    """The table that ends a single run."""
    console, metrics = _console(), result.metrics
    console.print(Text(_name(result), "bold"), _data_line(result), sep="\n", soft_wrap=True)
    table = _table("", "this run", *result.controls)
    shown = [name for name, measure in result.measures.items() if measure.shown]
    sizes = [name for name in metrics if name.endswith("_bytes") and name != "model_bytes"]
    for name in dict.fromkeys((result.primary, *shown, *_SIZES, *sizes)):
        if name in metrics:
            cells = (_number(result, name, control) for control in (None, *result.controls))
            table.add_row(
                Text(result.measure(name).label),
                *cells,
                style="bold" if name == result.primary else None,
            )
    console.print(table)
    for line in _findings(result):
        console.print(line, soft_wrap=True)
    for measure in result.featured() if result.verdicts else ():
        console.print(
            f"Difference in {_direction(measure)}, with its 95% interval:", soft_wrap=True
        )
        for control in result.verdicts:
            verdict = _verdict(result, measure, control)
            console.print(f"  against {control:<10}", verdict, soft_wrap=True)

    stages = [name for name in metrics if result.measure(name).unit == "seconds"]
    stages = [n for n in stages if metrics[n] and n not in (*_NOT_STAGES, *result.measures)]
    costs = [f"{name[5:-2]} {_number(result, name)}" for name in stages]
    query = f"One {result.provenance['nouns'][0]} takes {_number(result, 'time_query_s')}"
    if metrics.get("time_query_all_s", metrics["time_query_s"]) != metrics["time_query_s"]:
        query += f" against {_number(result, 'time_query_all_s')} with all points; "
        payback = metrics.get("payback_queries")
        query += "no time is saved" if payback is None else f"selection pays off after {payback:,}"
    lines = [f"Cost, summed over threads: {', '.join(costs)}.", f"{query}."]
    if metrics["time_extract_s"] != metrics["time_extract_all_s"]:
        kept, whole = _number(result, "time_extract_s"), _number(result, "time_extract_all_s")
        lines.append(f"Extracting the kept points takes {kept}, and all points {whole}.")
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
    return f"Took {_number(result, 'time_wall_s')}; {computed}."


def show_job(result: Result) -> None:
    """One line for a job of a sweep, as it ends."""
    if result.status == "failed":
        print(f"FAILED {result.name}: {result.error}", file=sys.stderr, flush=True)
    else:
        score = _number(result, result.primary)
        line = f"{_name(result)}: {result.measure(result.primary).label} {score}."
        print(line, *_findings(result), _waited(result), flush=True)


def _sweep_table(
    runs: Sequence[Result], names: Sequence[str], measure: Measure, *, is_narrow: bool
) -> Table:
    controls = list(dict.fromkeys(name for run in runs for name in run.verdicts))
    table = _table("run", "kept", _direction(measure), *(f"against {name}" for name in controls))
    for run, name in zip(runs, names, strict=True):
        verdicts = [_verdict(run, measure, control, brief=True) for control in controls]
        for verdict in verdicts if is_narrow else ():  # The interval goes on a line of its own.
            verdict.plain = verdict.plain.replace(" [", "\n[").replace("] ", "]\n")
        figures = (_number(run, metric) for metric in ("kept_fraction", measure.name))
        table.add_row(Text(name or run.name), *figures, *verdicts)
    return table


def show_sweep(results: Sequence[Result]) -> None:
    """A table for each benchmark, and then the failures."""
    console = _console()
    finished = [result for result in results if result.status == "finished"]
    for benchmark in dict.fromkeys(result.benchmark for result in finished):
        runs = [result for result in finished if result.benchmark == benchmark]
        words = [_name(run).split() for run in runs]
        shared = set.intersection(*map(set, words)) if len(runs) > 1 else set()
        names = [" ".join(word for word in name if word not in shared) for name in words]
        title = " ".join(word for word in words[0][1:] if word in shared)
        console.print("", Text(f"{_data_line(runs[0])}. {title}", "bold"), sep="\n", soft_wrap=True)
        for measure in {m.name: m for run in runs for m in run.featured()}.values():
            console.print(_sweep_table(runs, names, measure, is_narrow=console.width < _WIDE))
    for warning in dict.fromkeys(warning for result in results for warning in result.warnings):
        warn(warning)
    if failed := [result for result in results if result.status == "failed"]:
        print(f"{len(failed)} of {len(results)} jobs failed:", file=sys.stderr)
        for error in dict.fromkeys(result.error for result in failed):
            jobs = "; ".join(result.name for result in failed if result.error == error)
            print(f"  {jobs}\n    {error}", file=sys.stderr)


def show_best(best: Sequence["Best"], results: Sequence[Result]) -> None:
    """What a sweeper found: the best options, or with several objectives, all unbeaten ones."""
    if not best:
        return
    measure = next(result for result in results if result.status == "finished").measure
    print(f"The best of {count(len(results), 'trial')}:")
    for overrides, objectives in best:
        scores = (f"{name} {measure(name).text(value)}" for name, value in objectives.items())
        print(f"  {shlex.join(overrides)}: {', '.join(scores)}")
    print(
        "These options were chosen on this data, which flatters them. Confirm them on other data."
    )
