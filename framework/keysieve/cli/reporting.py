"""The reports that follow a run or a sweep."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from keysieve.core.files import atomically
from keysieve.report import may_replace, read_runs, sections_of, write_report
from keysieve.report.charts import Chart
from keysieve.report.printing import print_chart
from keysieve.report.sections import Section
from keysieve.runs.results import Result, find_runs


class Reported(NamedTuple):
    """The sections that new runs belong to, with the folder's older runs, and their page."""

    sections: list[Section]
    page: Path | None


def report_folder(output: Path, new: Sequence[Result]) -> Reported:
    """Write `report.html` for every run in the folder, unless a user's own file has that name."""
    with FileLock(output / ".report.lock"):  # Else an older page could replace a newer one.
        results, damaged = read_runs(find_runs([output, *(result.folder for result in new)]))
        sections, page = sections_of(results), output / "report.html"
        if is_written := bool(sections) and may_replace(page):
            write_report(sections, results, page, damaged)
    touched = {result.benchmark for result in new if result.status == "finished"}
    own = [each for each in sections if each.benchmark.sample.benchmark in touched]
    return Reported(own, page if is_written else None)


def report_sweep(folder: Path, results: Sequence[Result]) -> Path | None:
    """Write a sweep's own page, and for each benchmark its trade-off chart and its answer."""
    if not (sections := sections_of(results)):
        return None
    write_report(sections, results, folder / "report.html")
    summary = {}
    for each in sections:
        chart, name, answer = each.parts["tradeoffs"][0], f"{each.key}.png", each.answer
        assert isinstance(chart, Chart)
        print_chart(chart, folder / name)
        lines = [answer.headline, *(f"{k}: {v}" for k, v in answer.lines.items()), answer.command]
        about = {"chart": name, "answer": "\n".join(lines).strip()}
        summary[answer.entry.runs[-1].id] = about
    with atomically(folder / "answers.json") as partial:
        partial.write_text(json.dumps(summary, indent=2))
    return folder / "report.html"
