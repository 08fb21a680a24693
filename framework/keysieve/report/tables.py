"""Tables, and their text as CSV, Markdown and LaTeX."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from keysieve.report import wording
from keysieve.runs.measures import MINUS, MISSING, Measure
from keysieve.runs.results import inert


@dataclass
class Cell:
    """One value.

    Attributes:
        text: What a reader sees.
        value: The exact number, for sorting and CSV.
        note: Small print under the text, such as an interval.
        parts: The note as further CSV columns, by the suffix of their names.
        tone: A CSS class.
        badges: Short marks beside the text, on the page only.
    """

    text: str
    value: float | None = None
    note: str = ""
    parts: dict[str, float | str | None] = field(default_factory=dict)
    tone: str = ""
    badges: Sequence[str] = ()


@dataclass
class Column:
    """Cells under a heading; `key` heads them in CSV, where values have no units."""

    heading: str
    cells: list[Cell]
    key: str = ""
    higher_is_better: bool = True

    @property
    def numeric(self) -> bool:
        return any(cell.value is not None for cell in self.cells)


@dataclass
class Table:
    title: str
    columns: list[Column]
    caption: str = ""

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def metric_column(metric: Measure, values: Sequence[float | None], heading: str = "") -> Column:
    """A column of one metric's values, any of which may be missing."""
    cells = [Cell(metric.text(value), value) for value in values]
    return Column(heading or metric.label, cells, heading or metric.name, metric.higher_is_better)


def to_csv(table: Table) -> str:
    """Exact numbers, and text that a spreadsheet won't run."""
    columns: list[list[float | str | None]] = []
    for column in table.columns:
        key = column.key or column.heading
        texts = [None if cell.text == MISSING else cell.text for cell in column.cells]
        values = [cell.value for cell in column.cells]
        columns.append([key, *(values if column.numeric else texts)])
        for part in dict.fromkeys(part for cell in column.cells for part in cell.parts):
            columns.append([f"{key}_{part}", *(cell.parts.get(part) for cell in column.cells)])
    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in zip(*columns, strict=True))
    return text.getvalue()


def to_markdown(table: Table) -> str:
    """A pipe table."""
    head, *body = _escaped_rows(table, _markdown)
    rule = ["---:" if column.numeric else "---" for column in table.columns]
    rows = "".join(f"| {' | '.join(row)} |\n" for row in (head, rule, *body))
    return f"**{_markdown(table.title)}**\n\n{rows}\n{_markdown(table.caption)}\n"


def to_latex(table: Table) -> str:
    """A `tabular` that needs the booktabs package."""
    # The braces keep a row's first character from being read as an argument of the line break.
    head, *body = (f"{{}}{' & '.join(row)} \\\\" for row in _escaped_rows(table, _latex))
    alignment = "".join("r" if column.numeric else "l" for column in table.columns)
    lines = [
        f"% {_latex(table.title)}. {_latex(table.caption)}",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


FORMATS: dict[str, tuple[str, Callable[[Table], str]]] = {
    "csv": ("CSV", to_csv),
    "md": ("Markdown", to_markdown),
    "tex": ("LaTeX", to_latex),
}

_LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        MINUS: "$-$",
        wording.TIMES: r"$\times$",
        MISSING: "--",
    }
)


def _escaped_rows(table: Table, escape: Callable[[str], str]) -> list[list[str]]:
    body = [[f"{cell.text} {cell.note}" for cell in row] for row in table.rows]
    head = [column.heading for column in table.columns]
    return [[escape(text) for text in row] for row in (head, *body)]


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$@]|:(?=//)", r"\\\g<0>", " ".join(text.split()))
