"""Lists and removes cache files. It knows them by their exact names, and touches nothing else."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from keysieve.core.errors import KeysieveError
from keysieve.core.files import PARTIAL_PREFIX
from keysieve.core.listing import OUTPUT_MARKER
from keysieve.storage.cache import written

_KEY = "[0-9a-f]{32}"
_ABANDONED_AFTER = 3600  # Seconds. A writer that is alive touches its partial file far oftener.
_SETTLED_AFTER = 1.0  # A run reads each entry back as soon as it has written it.
_STARTED = time.time() - 0.1  # File systems keep a coarser time.
_checked_at: dict[tuple[Path, int], int] = {}


class CacheFile(NamedTuple):
    """An entry or a partial one, with the time when it was last written or used."""

    path: Path
    stage: str
    size: int
    used: float

    @property
    def is_partial(self) -> bool:
        return self.path.name.startswith(PARTIAL_PREFIX)


def cache_folder(given: Path) -> Path | None:
    """The cache of an output folder, or `given` if it is a cache itself; None if there is none."""
    if not given.is_dir():
        raise KeysieveError(f"The folder {given} does not exist. Name an output or cache folder.")
    return next((f for f in (given / "cache", given) if (f / OUTPUT_MARKER).is_file()), None)


def _children(folder: Path, pattern: str, *, folders: bool) -> Iterator[os.DirEntry[str]]:
    """Links are passed over: they may lead out of the cache."""
    with os.scandir(folder) as children:
        for child in children:
            is_wanted = (child.is_dir if folders else child.is_file)(follow_symlinks=False)
            if is_wanted and re.fullmatch(pattern, child.name):
                yield child


def cache_files(root: Path) -> list[CacheFile]:
    """Every `<stage>/<ab>/<key>` and partial file, the longest unused first."""
    found = []
    for stage in _children(root, r"\w+", folders=True):
        for shard in _children(Path(stage), "[0-9a-f]{2}", folders=True):
            pattern = f"(?:{re.escape(PARTIAL_PREFIX)}|(?={shard.name})){_KEY}"
            for file in _children(Path(shard), pattern, folders=False):
                with suppress(FileNotFoundError):
                    stat = file.stat()
                    found.append(CacheFile(Path(file), stage.name, stat.st_size, stat.st_mtime))
    return sorted(found, key=lambda file: file.used)


def surplus(files: Sequence[CacheFile], days: float | None, size: int | None) -> list[CacheFile]:
    """Abandoned partial files, and entries past either limit; with no limit, every entry."""
    now = time.time()
    chosen = [file for file in files if file.is_partial and now - file.used > _ABANDONED_AFTER]
    entries = [file for file in files if not file.is_partial]
    total = sum(entry.size for entry in entries)
    for entry in entries:
        is_old = days is not None and now - entry.used > days * 86400
        if is_old or (size is not None and total > size) or (days, size) == (None, None):
            chosen.append(entry)
            total -= entry.size
    return chosen


def remove(files: Sequence[CacheFile]) -> list[CacheFile]:
    """Delete the files that no run has used since they were listed, and give those.

    Folders stay, because a run may be about to write in one.
    """
    newest = max((file.used for file in files), default=0)
    time.sleep(min(max(newest + _SETTLED_AFTER - time.time(), 0), _SETTLED_AFTER))
    removed = []
    for file in files:
        with suppress(FileNotFoundError):
            if file.path.stat().st_mtime == file.used:
                file.path.unlink()
                removed.append(file)
    return removed


def keep_within(root: Path, size: int) -> None:
    """Remove the longest unused entries past `size` bytes, but none that this program has used.

    Listing takes time, so it looks again only after a hundredth of `size` has been written.
    """
    last = _checked_at.get((root, size))
    if last is None or written[root] - last > size / 100:
        _checked_at[root, size] = written[root]
        with suppress(OSError):  # A cache that can only be read does not grow either.
            remove([f for f in surplus(cache_files(root), None, size) if f.used < _STARTED])


def remove_idle_locks(root: Path) -> None:
    """Delete the locks that no process holds."""
    from filelock import FileLock, Timeout

    for folder in _children(root, "locks", folders=True):
        for lock in _children(Path(folder), rf"\w+-{_KEY}", folders=False):
            # Windows can't delete a file that is open, and its locks delete themselves.
            with suppress(Timeout, PermissionError), FileLock(lock.path, timeout=0):
                Path(lock).unlink(missing_ok=True)
