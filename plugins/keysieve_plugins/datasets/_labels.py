"""Reading a CSV that gives each image's object, as spreadsheets save it."""

import csv
import re
from collections import defaultdict
from pathlib import Path

from keysieve.api import KeysieveError, Photo, suggestion
from keysieve_plugins.datasets._files import PhotoFinder, fold, read_text

Rows = list[tuple[int, list[str]]]
"""Line numbers with their cells."""

_IMAGE_HEADER = re.compile(r"(image|img|photo|picture|file|path|name)s?[ _-]?(file|name|path|id)*")
_LABEL_HEADER = re.compile(r"(label|object|class|group|landmark|instance|category)[ _-]?(name|id)?")
_NO_LABEL = {"", "-", "n/a", "#n/a", "na", "nan", "null", "none"}


def read_labels(path: Path, finder: PhotoFinder, column: str | None) -> dict[Photo, str | None]:
    """Each listed image's label, or None. Labels that differ only in letter case are one."""
    rows, image_at = _table(path, finder)
    header, rows = _split_header(rows, image_at, finder)
    label_at = _label_column(path, header, rows, image_at, column)
    labels: dict[Photo, str | None] = {}
    spellings: dict[str, str] = {}
    for line, cells in rows:
        place = f"{path}, line {line}"
        if header and any(cells[len(header) :]):
            raise KeysieveError(
                f"{place} has more cells than the header. Put quotes around a name that holds "
                "the separator."
            )
        name, text = _cell(cells, image_at), " ".join(_cell(cells, label_at).split())
        if not name:
            raise KeysieveError(f"{place} names no image. Complete or remove it.")
        label = None if fold(text) in _NO_LABEL else spellings.setdefault(fold(text), text)
        photo = finder.find(name, place)
        if labels.setdefault(photo, label) != label:
            raise KeysieveError(
                f"{place}: {photo.id} is labelled both '{labels[photo] or ''}' and '{text}'. "
                "An image shows one object; remove one of the rows."
            )
    return labels


def _cell(cells: list[str], at: int) -> str:
    return cells[at] if at < len(cells) else ""


def _table(path: Path, finder: PhotoFinder) -> tuple[Rows, int]:
    """The rows, and the column of images, under the separator that finds the most images."""
    lines = read_text(path).splitlines(keepends=True)
    best: tuple[int, Rows, int] = (0, [], 0)
    for delimiter in ",;\t|":
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise KeysieveError(f"{path}, line {reader.line_num}: {error}.") from error
        rows = [(line, cells) for line, cells in rows if any(cells)]
        found: dict[int, set[str]] = defaultdict(set)
        for _, cells in rows:
            for at, cell in enumerate(cells):
                if finder.matches(cell):
                    found[at].add(cell)
        for at, names in found.items():
            # A column of row numbers can match 1.jpg, 2.jpg too: names with an extension win.
            score = len(names) + sum(map(finder.has_extension, names))
            if score > best[0]:
                best = score, rows, at
    if not best[0]:
        raise KeysieveError(
            f"{path} names none of the images below {finder.root}. It needs a column of image "
            "paths and a column of labels, separated by commas, semicolons or tabs."
        )
    return best[1:]


def _split_header(rows: Rows, image_at: int, finder: PhotoFinder) -> tuple[list[str], Rows]:
    """The header, which may be absent, and the rows of data. Titles above them are dropped."""
    names = [_cell(cells, image_at) for _, cells in rows]
    start = next(n for n, name in enumerate(names) if finder.matches(name))
    known = [n for n in range(start) if _IMAGE_HEADER.fullmatch(fold(names[n]))]
    while start and finder.has_extension(names[start - 1]):  # Rows for images that are missing.
        start -= 1
    wide = [n for n in range(start) if sum(map(bool, rows[n][1])) > 1]
    at = next(reversed(known or wide), None)
    header = [] if at is None else [fold(cell) for cell in rows[at][1]]
    return header, [
        (line, cells)
        for line, cells in rows[start if at is None else at + 1 :]
        if [fold(cell) for cell in cells] != header
        and not (cells[0].startswith("#") and not finder.matches(_cell(cells, image_at)))
    ]


def _label_column(
    path: Path, header: list[str], rows: Rows, image_at: int, column: str | None
) -> int:
    if column is not None:
        if fold(column) not in header:
            raise KeysieveError(
                f"dataset.label_column: {path} has no column '{column}'. "
                f"{suggestion(fold(column), filter(None, header))}"
            )
        return header.index(fold(column))
    filled = {at for _, cells in rows for at, cell in enumerate(cells) if cell} - {image_at}
    named = {at for at in filled if _LABEL_HEADER.fullmatch(_cell(header, at))}
    literal = {at for at in named if header[at] == "label"}
    if len(choices := literal or named or filled) == 1:
        return choices.pop()
    if not choices:
        raise KeysieveError(f"{path} has no labels. Add a column that names each image's object.")
    names = " or ".join(f"'{_cell(header, at) or f'column {at + 1}'}'" for at in sorted(choices))
    raise KeysieveError(
        f"{path}: the labels could be in {names}. Head their column 'label', or choose it with "
        "dataset.label_column=NAME."
    )
