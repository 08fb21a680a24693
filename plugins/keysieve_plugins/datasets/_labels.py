"""Reading a CSV that gives each image's object, as spreadsheets save it."""

import csv
import re
from collections import defaultdict
from pathlib import Path

from keysieve.api import KeysieveError, Photo, read_text, suggestion
from keysieve_plugins.datasets._files import PhotoFinder, fold

Rows = list[tuple[int, list[str]]]
"""Line numbers with their cells."""

_IMAGE_HEADER = re.compile(r"(image|img|photo|picture|file|path|name)s?[ _-]?(file|name|path|id)*")
_OBJECT_HEADER = re.compile(r"(label|object|landmark|instance)[ _-]?(name|id)?")
_CLASS_HEADER = re.compile(r"(class|group|category)[ _-]?(name|id)?")
_LONGEST_LINE = 100_000
_NO_LABEL = {"", "-", "n/a", "#n/a"}
_PERHAPS_NO_LABEL = {"na", "nan", "null", "none"}


def read_labels(
    path: Path, finder: PhotoFinder, column: str | None, na: str | None
) -> dict[Photo, str | None]:
    """Each listed image's label, or None. Labels that differ only in letter case are one.

    Args:
        na: Whether words such as NA are a "label" or mark a "distractor"; None refuses them.
    """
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
        if len(name.splitlines()) > 1 or ('"' in name and not finder.matches(name)):
            raise KeysieveError(f"{place} has a stray quote. Close or remove it.")
        if not name:
            raise KeysieveError(f"{place} names no image. Complete or remove it.")
        if fold(text) in _PERHAPS_NO_LABEL and na is None:
            raise KeysieveError(
                f"{place}: '{text}' could be an object's name, or mean that there is none. Say "
                "which with dataset.na=label or dataset.na=distractor, or leave the cell empty."
            )
        label = None
        if fold(text) not in _NO_LABEL | (_PERHAPS_NO_LABEL if na == "distractor" else set()):
            label = spellings.setdefault(fold(text.replace('"', "")), text)
            if fold(label) != fold(text):
                raise KeysieveError(
                    f"{place}: its label {text} differs from the earlier {label} only by a "
                    "quote. Remove the stray one."
                )
        photo = finder.find(name, place)
        if labels.setdefault(photo, label) != label:
            raise KeysieveError(
                f"{place}: {photo.id} is labelled both '{labels[photo] or ''}' and '{text}'. "
                "An image shows one object; remove one of the rows."
            )
    return labels


def _cell(cells: list[str], at: int) -> str:
    return cells[at] if at < len(cells) else ""


def _rows(path: Path, lines: list[str], delimiter: str) -> Rows:
    """The rows that aren't empty, each with the line that it starts on."""
    reader, rows, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [], 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:  # A cell of 131,072 characters.
        raise _stray_quote(path, line) from error
    return rows


def _stray_quote(path: Path, line: int) -> KeysieveError:
    return KeysieveError(
        f"{path}, line {line}: a quote opens here and takes in the lines below. Close or remove it."
    )


def _table(path: Path, finder: PhotoFinder) -> tuple[Rows, int]:
    """The rows, and the column of images, under the separator that finds the most images."""
    lines = read_text(path).splitlines(keepends=True)
    best = 0, "", 0
    for delimiter in ",;\t|":
        found: dict[int, set[str]] = defaultdict(set)
        for text in lines:
            for at, name in _images_in(text, delimiter, finder):
                found[at].add(name)
        for at, names in found.items():
            # A column of row numbers can match 1.jpg, 2.jpg too: names with an extension win.
            score = len(names) + sum(map(finder.has_extension, names))
            if score > best[0]:
                best = score, delimiter, at
    score, delimiter, image_at = best
    if not score:
        raise KeysieveError(
            f"{path} names none of the images below {finder.root}. It needs a column of image "
            "paths and a column of labels, separated by commas, semicolons or tabs."
        )
    rows = _rows(path, lines, delimiter)
    for line, cells in rows:
        # A quoted note may run over several lines, but none of those is an image's row.
        taken_in = [rest for cell in cells for rest in cell.splitlines()[1:]]
        if any(image_at in dict(_images_in(rest, delimiter, finder)) for rest in taken_in):
            raise _stray_quote(path, line)
    return rows, image_at


def _images_in(line: str, delimiter: str, finder: PhotoFinder) -> list[tuple[int, str]]:
    """The cells of one line that name an image, with their columns."""
    [cells] = csv.reader([line[:_LONGEST_LINE]], delimiter=delimiter, skipinitialspace=True)
    return [(at, cell) for at, cell in enumerate(map(str.strip, cells)) if finder.matches(cell)]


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
    objects = {at for at in filled if _OBJECT_HEADER.fullmatch(_cell(header, at))}
    classes = {at for at in filled if _CLASS_HEADER.fullmatch(_cell(header, at))}
    if classes:  # A class can hold several objects, which any column with repeats could name.
        classes |= {at for at in filled if _has_repeats(rows, at)}
    literal = {at for at in objects if header[at] == "label"}
    if len(choices := literal or objects or classes or filled) == 1:
        return choices.pop()
    if not choices:
        raise KeysieveError(f"{path} has no labels. Add a column that names each image's object.")
    names = " or ".join(f"'{_cell(header, at) or f'column {at + 1}'}'" for at in sorted(choices))
    raise KeysieveError(
        f"{path}: the labels could be in {names}. Head their column 'label', or choose it with "
        "dataset.label_column=NAME."
    )


def _has_repeats(rows: Rows, at: int) -> bool:
    values = [fold(text) for _, cells in rows if (text := _cell(cells, at))]
    return len(set(values)) < len(values)
