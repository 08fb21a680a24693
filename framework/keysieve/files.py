"""Writing that leaves either the whole file or none of it."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keysieve.listing import OUTPUT_MARKER

PARTIAL_PREFIX = ".partial-"


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path`; the file or folder made there then becomes `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    except BaseException:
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
