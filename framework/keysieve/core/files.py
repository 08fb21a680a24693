"""Writing that leaves either the whole file or none of it."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keysieve.core.errors import KeysieveError
from keysieve.core.listing import OUTPUT_MARKER

PARTIAL_PREFIX = ".partial-"


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path`; the file or folder made there then becomes `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    except BaseException as error:
        if isinstance(error, OSError) and error.filename in (None, str(partial), partial):
            error.filename = str(path)
        if partial.is_dir():
            shutil.rmtree(partial, ignore_errors=True)
        else:
            partial.unlink(missing_ok=True)
        raise


def mark_own(folder: Path) -> None:
    """Make a folder that searches for images pass over, even inside a folder of photographs."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (marker := folder / OUTPUT_MARKER).exists():
        marker.touch()


def check_target(path: Path, *, overwrite: bool) -> None:
    """Refuse to write over a folder, over a file unasked, or where nothing can be written."""
    if path.is_dir():
        raise KeysieveError(f"{path} is a folder. Name a file to write.")
    if os.path.lexists(path) and not overwrite:
        raise KeysieveError(f"{path} exists already. Give another name, or add --overwrite.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise KeysieveError(f"Can't write {path}: {folder} is not a folder that you may write in.")
