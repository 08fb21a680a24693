"""One self-contained HTML page from any set of runs, and its tables and figures as files."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from keysieve.core.errors import KeysieveError
from keysieve.core.files import atomically
from keysieve.report import benchmarks, page, tables
from keysieve.report.printing import print_chart
from keysieve.report.sections import FORMATS, Section, section
from keysieve.runs.results import Result

__all__ = ["export", "may_replace", "read_runs", "sections_of", "write_report"]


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


def sections_of(results: Sequence[Result], tolerance: float | None = None) -> list[Section]:
    """All that there is to say of each benchmark among `results`, the newest first."""
    return [*map(section, benchmarks.split(results, tolerance))]


def write_report(
    sections: Sequence[Section], results: Sequence[Result], path: Path, damaged: Sequence[str] = ()
) -> None:
    """Write the page of these sections, and of the failures among `results`."""
    failed = [result for result in results if result.status == "failed"]
    _write(path, page.render(sections, failed, damaged))


def export(sections: Sequence[Section], folder: Path) -> list[Path]:
    """Write each table as CSV, Markdown and LaTeX, and each figure as PDF and PNG."""
    paths = []
    for each in sections:
        for view in each.views:
            is_table = isinstance(view, tables.Table)
            for suffix in FORMATS if is_table else ("pdf", "png"):
                paths.append(folder / f"{each.stem(view)}.{suffix}")
                if isinstance(view, tables.Table):
                    _write(paths[-1], FORMATS[suffix][1](view))
                else:
                    print_chart(view, paths[-1])
    return paths


def _write(path: Path, text: str) -> None:
    with atomically(path) as partial:
        partial.write_bytes(page.encode(text))
