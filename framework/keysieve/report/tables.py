"""Tables, and their text as CSV and Markdown."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from keysieve.runs.measures import MISSING, Measure
from keysieve.runs.plan import SLOTS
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
        order: What an option's text sorts by, if it stands for a number.
        badges: Short marks beside the text, on the page only.
    """

    text: str
    value: float | None = None
    note: str = ""
    parts: dict[str, float | str | None] = field(default_factory=dict)
    tone: str = ""
    badges: Sequence[str] = ()
    order: float | None = None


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
    """Columns, of which the first few name the rows. `key` explains the page's badges."""

    title: str
    columns: list[Column]
    caption: str = ""
    key: str = ""

    @property
    def naming(self) -> int:
        """How many of the first columns hold names rather than numbers."""
        return max(1, len([*takewhile(lambda column: not column.numeric, self.columns)]))

    @property
    def details(self) -> list[str]:
        """For each row, what its naming columns after the first say."""
        rest = self.columns[1 : self.naming]
        return [
            ", ".join(
                text if column.heading in ("budget", *SLOTS) else f"{column.heading}={text}"
                for column in rest
                if (text := column.cells[row].text) not in (MISSING, "default")
            )
            for row in range(len(self.columns[0].cells))
        ]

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
    head = [_markdown(column.heading) for column in table.columns]
    body = [[_markdown(f"{cell.text} {cell.note}") for cell in row] for row in table.rows]
    rule = ["---:" if column.numeric else "---" for column in table.columns]
    rows = "".join(f"| {' | '.join(row)} |\n" for row in (head, rule, *body))
    return f"**{_markdown(table.title)}**\n\n{rows}\n{_markdown(table.caption)}\n"


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$@]|:(?=//)", r"\\\g<0>", " ".join(text.split()))
