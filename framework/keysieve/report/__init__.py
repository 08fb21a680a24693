"""One self-contained HTML page from any set of runs, and its tables and figures as files."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from keysieve.core.errors import KeysieveError
from keysieve.core.files import atomically
from keysieve.report import benchmarks, page, sections, tables
from keysieve.report.layout import lay_out
from keysieve.report.printing import print_drawing
from keysieve.runs.results import Result

__all__ = ["export", "may_replace", "read_runs", "write_report"]


def may_replace(path: Path) -> bool:
    """Whether nothing is at `path`, or only an earlier report."""
    with suppress(OSError), path.open("rb") as file:
        return b"<title>keysieve report</title>" in file.read(1024)
    return not os.path.lexists(path)


def read_runs(folders: Iterable[Path]) -> tuple[list[Result], list[str]]:
    """The runs that are whole, and what is wrong with each of the others."""
    results, damaged = [], []
    for folder in folders:
        try:
            result = Result.load(folder)
            if result.status == "finished":
                result.items()
            results.append(result)
        except KeysieveError as error:
            damaged.append(str(error))
    return results, damaged


def write_report(results: Sequence[Result], path: Path, damaged: Sequence[str] = ()) -> None:
    """Write the page, with one section for each benchmark among `results`."""
    failed = [result for result in results if result.status == "failed"]
    _write(path, page.render(_sections(results), failed, damaged))


def export(results: Sequence[Result], folder: Path) -> list[Path]:
    """Write each table as CSV, Markdown and LaTeX, and each figure as PDF and PNG."""
    paths = []
    for section in _sections(results):
        for view in section.views:
            if isinstance(view, tables.Table):
                for suffix, (_, convert) in tables.FORMATS.items():
                    paths.append(folder / f"{section.stem(view)}.{suffix}")
                    _write(paths[-1], convert(view))
            else:
                paths += print_drawing(lay_out(view), folder / section.stem(view))
    return paths


def _sections(results: Sequence[Result]) -> list[sections.Section]:
    return [sections.section(benchmark) for benchmark in benchmarks.split(results)]


def _write(path: Path, text: str) -> None:
    with atomically(path) as partial:
        partial.write_bytes(page.encode(text))
