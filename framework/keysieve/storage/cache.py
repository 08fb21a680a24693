"""The content-keyed cache. It is disposable: a missing or damaged entry is computed again.

An entry is one file: a checksum, the length of a JSON header, the header, and aligned raw arrays.
"""

import json
import mmap
import os
import platform
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from cachetools import LRUCache, cached

from keysieve.compute.threads import thread_count
from keysieve.compute.timing import timed, timed_together
from keysieve.core.arrays import Record, json_scalar
from keysieve.core.files import atomically

_ALIGN = 64
_MAP_ABOVE = 4 << 20  # A map holds a file descriptor, so only the few large entries get one.
_REMEMBERED_BYTES = 600 << 20


@cache
def processor() -> str:
    """The processor's name, to go with timings."""
    with suppress(OSError, IndexError):
        return Path("/proc/cpuinfo").read_text().split("model name")[1].split("\n")[0].strip("\t :")
    return platform.processor() or platform.machine()


class CacheEntry(Mapping[str, Any]):
    """A stage's result, read-only, with the seconds it took and where.

    It pickles as its path, so workers read it from the shared cache folder.
    """

    def __init__(self, buffer: bytes | mmap.mmap, path: Path | None) -> None:
        view = memoryview(buffer)
        if view[:8] != xxhash.xxh3_64_digest(view[8:]):
            raise ValueError("damaged cache entry")
        end = 16 + int.from_bytes(view[8:16], "little")
        header = json.loads(bytes(view[16:end]))
        self.seconds: float = header["seconds"]
        self.timed_on: str = header["timed_on"]
        self.nbytes = len(view)
        self._buffer, self._path = buffer, path
        self._values: dict[str, Any] = header["values"]
        for name, (dtype, shape) in header["arrays"].items():
            start = end + -end % _ALIGN
            self._values[name] = array = np.ndarray(shape, dtype, buffer, start)
            end = start + array.nbytes

    @classmethod
    def read(cls, path: Path) -> "CacheEntry":
        """Open and verify an entry."""
        with path.open("rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > _MAP_ABOVE:
                return cls(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), path)
            return cls(file.readall(), path)

    @classmethod
    def of(cls, record: Record, seconds: float = 0.0) -> "CacheEntry":
        """An entry that lives in memory alone."""
        return cls(b"".join(_serialised(record, seconds)), None)

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            (CacheEntry.read, (self._path,)) if self._path else (CacheEntry, (self._buffer, None))
        )

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def _serialised(record: Record, seconds: float) -> list[Any]:
    arrays = {name: value for name, value in record.items() if isinstance(value, np.ndarray)}
    header = {
        "seconds": seconds,
        "timed_on": f"{processor()}, {thread_count()} thread(s)",
        "values": {name: value for name, value in record.items() if name not in arrays},
        "arrays": {name: (array.dtype.str, array.shape) for name, array in arrays.items()},
    }
    text = json.dumps(header, default=json_scalar).encode()
    blocks: list[Any] = [len(text).to_bytes(8, "little"), text]
    end = 16 + len(text)
    for array in arrays.values():
        padding = -end % _ALIGN
        blocks += [bytes(padding), np.ascontiguousarray(array).reshape(-1).view(np.uint8)]
        end += padding + array.nbytes
    checksum = xxhash.xxh3_64()
    for block in blocks:
        checksum.update(block)
    return [checksum.digest(), *blocks]


def _charge(entry: CacheEntry) -> int:
    # The pages of a mapped entry belong to the system, which drops them when it needs the room.
    return min(entry.nbytes, _MAP_ABOVE) + 2048


recent: LRUCache[tuple[Path, str, str], CacheEntry] = LRUCache(_REMEMBERED_BYTES, _charge)
"""The entries used last, so that the jobs of a sweep don't read them again."""
written: Counter[Path] = Counter()
"""The bytes that this process has added to each cache folder."""


@cached(recent, key=lambda *name: name, lock=threading.Lock())
def _read(root: Path, stage: str, key: str) -> CacheEntry:
    path = root / f"{stage}/{key[:2]}/{key}"
    entry = CacheEntry.read(path)
    with suppress(OSError):
        os.utime(path)  # Pruning removes what has gone unused for longest.
    return entry


@dataclass(frozen=True, eq=False)
class Cache:
    """Entries under `root`. Without one they are in memory, and go when this object does.

    Attributes:
        computed: How many entries of each stage were not found.
    """

    root: Path | None = None
    computed: Counter[str] = field(default_factory=Counter)
    _memory: dict[tuple[str, str], CacheEntry] = field(default_factory=dict)

    def find(self, stage: str, key: str) -> CacheEntry | None:
        """The entry, if it is there and whole."""
        if self.root is None:
            return self._memory.get((stage, key))
        try:
            return _read(self.root, stage, key)
        except (OSError, ValueError):
            return None

    def put(self, stage: str, key: str, record: Record, seconds: float) -> CacheEntry:
        """Store a record that took `seconds` to compute."""
        self.computed[stage] += 1
        if self.root is None:
            return self._memory.setdefault((stage, key), CacheEntry.of(record, seconds))
        path = self.root / f"{stage}/{key[:2]}/{key}"
        with atomically(path) as partial, partial.open("wb") as file:
            file.writelines(_serialised(record, seconds))
        entry = _read(self.root, stage, key)
        written[self.root] += entry.nbytes
        return entry

    def get(
        self, stage: str, key: str, compute: Callable[[], Record], kind: str = ""
    ) -> CacheEntry:
        """The entry for one item, computed now if need be; see `timed` for `kind`."""
        if (entry := self.find(stage, key)) is None:
            record, seconds = timed(compute, kind)
            entry = self.put(stage, key, record, seconds)
        return entry

    def get_shared(self, stage: str, key: str, compute: Callable[[], Record]) -> CacheEntry:
        """Like `get`, for long work on many threads: concurrent jobs wait rather than repeat it.

        Its time is summed over the threads, like that of per-item stages.
        """
        from filelock import FileLock

        if (entry := self.find(stage, key)) is not None:
            return entry
        with FileLock(self.root / "locks" / f"{stage}-{key}") if self.root else nullcontext():
            if (entry := self.find(stage, key)) is None:
                entry = self.put(stage, key, *timed_together(compute))
        return entry


def kept_for_user(stage: str, key: str, make: Callable[[], bytes]) -> bytes:
    """Bytes that depend only on a library's version, made once for each user who has a home."""
    from platformdirs import user_cache_path

    store = None
    with suppress(OSError, RuntimeError):
        if entry := (store := Cache(user_cache_path("keysieve"))).find(stage, key):
            return bytes(entry["data"])
    data = make()
    if store is not None:
        with suppress(OSError):
            store.put(stage, key, {"data": np.frombuffer(data, np.uint8)}, 0.0)
    return data
