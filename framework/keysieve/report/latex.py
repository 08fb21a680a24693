"""Tables as LaTeX that fits a page as it is."""

import textwrap
from collections.abc import Iterator, Sequence

from keysieve.core.texts import printable
from keysieve.report import wording
from keysieve.report.tables import Column, Table
from keysieve.runs.measures import MINUS, MISSING

# In points, at footnote size in the text width of LaTeX's article class.
_LINE, _LETTER, _GAP = 345, 4.5, 8
_LONGEST_NAME = 24
_WIDE, _NARROW = f"{MINUS}+%mw=<>", " .,()[]ijlft"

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


def to_latex(table: Table) -> str:
    """A box of the line's width, which needs booktabs. Columns that don't fit go on below."""
    cells = zip(table.columns[0].cells, table.details, strict=True)
    names = [", ".join(filter(None, (cell.text, more))) for cell, more in cells]
    heading = table.columns[0].heading if table.naming == 1 else "run"
    first = [_wrapped(text, _LONGEST_NAME) for text in (heading, *names)]
    columns = [*map(_stacks, table.columns[table.naming :])]
    blocks = [_tabular([first, *block]) for block in _fitting(columns, _LINE - _width(first))]
    lines = [
        r"\noindent\begin{minipage}{\linewidth}",
        rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{_GAP // 2}pt}}",
        "\n\\par\\medskip\n".join(blocks),
        rf"\par\smallskip\raggedright\textbf{{{_latex(table.title)}.}} {_latex(table.caption)}",
        r"\end{minipage}",
    ]
    return "\n".join(lines) + "\n"


Stacks = list[list[str]]
"""A column's heading and cells, each as its lines."""


def _wrapped(text: str, letters: int) -> list[str]:
    return textwrap.wrap(printable(text), letters) or [""]


def _stacks(column: Column) -> Stacks:
    cells = [
        [line for text in (cell.text, cell.note) if text for line in _wrapped(text, _LONGEST_NAME)]
        for cell in column.cells
    ]
    words = [*column.heading.split(), *(line for lines in cells for line in lines)]
    letters = min(max([1, *map(len, words)]), _LONGEST_NAME)
    return [_wrapped(column.heading, letters), *cells]


def _width(column: Stacks) -> float:
    """A guess from the letters' widths in Computer Modern."""

    def letters(line: str) -> float:
        return sum(1.7 if c.isupper() or c in _WIDE else 0.72 if c in _NARROW else 1 for c in line)

    return _GAP + _LETTER * max(letters(line) for lines in column for line in lines)


def _fitting(columns: Sequence[Stacks], room: float) -> Iterator[list[Stacks]]:
    block: list[Stacks] = []
    for column in columns:
        if block and sum(map(_width, [*block, column])) > room:
            yield block
            block = []
        block.append(column)
    yield block


def _tabular(columns: Sequence[Stacks]) -> str:
    sides = "l" + "r" * (len(columns) - 1)

    def row(cells: Sequence[list[str]], at: str) -> str:
        stacked = (_stack(lines, side, at) for lines, side in zip(cells, sides, strict=True))
        return " & ".join(stacked) + r" \\"

    head, *body = zip(*columns, strict=True)
    rows = [r"\toprule", row(head, "b"), r"\midrule", *(row(cells, "t") for cells in body)]
    return "\n".join(
        [rf"\begin{{tabular}}{{@{{}}{sides}@{{}}}}", *rows, r"\bottomrule\end{tabular}"]
    )


def _stack(lines: Sequence[str], side: str, at: str) -> str:
    # The braces keep a line's first character from being read as an argument of the break before.
    text = r" \\ ".join("{}" + _latex(line) for line in lines)
    if len(lines) < 2:
        return text
    return rf"\begin{{tabular}}[{at}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)
