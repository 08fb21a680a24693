"""Listing a user's files, without what operating systems and keysieve itself leave among them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from keysieve.core.errors import KeysieveError

OUTPUT_MARKER = ".keysieve"
"""A folder that holds a file of this name was written by keysieve, and is never input."""

SIGNATURE = "Written by keysieve"
"""Stands near the start or the end of each file that keysieve may write among a user's own."""

_CLUTTER = {
    "__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "lost+found",
    "mlflow-artifacts", "mlartifacts", "mlruns",
}  # fmt: skip
_SIGNED_WITHIN = 2048


def is_clutter(name: str) -> bool:
    """Whether a file or folder of this name is hidden, or was left by a system or by MLflow."""
    return name.startswith(".") or name.lower() in _CLUTTER


def is_signed(path: Path) -> bool:
    """Whether keysieve wrote this file. Copies and renamed files are known too."""
    signature = SIGNATURE.encode()
    with suppress(OSError), path.open("rb", buffering=0) as file:
        if signature in file.read(_SIGNED_WITHIN):
            return True
        file.seek(-len(signature), os.SEEK_END)
        return file.read() == signature
    return False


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
        if is_clutter(entry.name):
            continue
        path = folder / entry.name
        if entry.is_dir():
            real = path.resolve()
            # A link back to a folder above would repeat without end.
            if real not in above and not (path / OUTPUT_MARKER).is_file():
                yield from _walk(path, (*above, real))
        elif entry.is_file() or not path.exists():
            yield path
