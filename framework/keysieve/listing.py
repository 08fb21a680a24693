"""Listing a user's files, without what operating systems and keysieve itself leave among them."""

import os
from collections.abc import Iterator
from pathlib import Path

from keysieve.errors import KeysieveError

OUTPUT_MARKER = ".keysieve"
"""A folder that holds a file of this name was written by keysieve, and is never input."""

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "lost+found"}


def find_files(folder: Path) -> list[Path]:
    """Every visible file below `folder`, sorted. Links are followed; broken ones are listed."""
    try:
        return list(_walk(folder, (folder.resolve(), *folder.resolve().parents)))
    except FileNotFoundError as error:
        raise KeysieveError(
            f"The folder {error.filename} does not exist. Check the path."
        ) from None
    except NotADirectoryError:
        raise KeysieveError(f"{folder} is a file. Name the folder that holds it.") from None
    except OSError as error:
        raise KeysieveError(f"Can't list {error.filename}: {error.strerror}.") from error


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name.lower() in _CLUTTER:
            continue
        path = folder / entry.name
        if entry.is_dir():
            real = path.resolve()
            # A link back to a folder above would repeat without end.
            if real not in above and not (path / OUTPUT_MARKER).is_file():
                yield from _walk(path, (*above, real))
        elif entry.is_file() or not path.exists():
            yield path
