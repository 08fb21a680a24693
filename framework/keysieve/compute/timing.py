"""Measures what a method costs, whatever else the machine is doing.

The measure is processor time, which other programs can't lengthen. Work that waits for something
of its own, such as a GPU or a subprocess, is timed by the clock instead, less the time for which
it was ready and had no core. What a process pays only once is left out of both.
"""

import builtins
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from time import perf_counter, process_time, thread_time
from typing import Any, NamedTuple, TypeVar

from keysieve.compute.threads import as_one_task, in_pool

Value = TypeVar("Value")

_NOISY_BELOW = 0.01
_WAITS_FROM = 0.002


class Seconds(NamedTuple):
    """Processor time, and clock time less the waits for a core."""

    processor: float
    clock: float


class _StartUp(threading.local):
    """The kinds of work that a thread has warmed up for, and the time that it has left out."""

    spent = Seconds(0, 0)

    def __init__(self) -> None:
        self.warm: set[str] = set()
        self._open: list[tuple[Seconds, Seconds]] = []

    def begin(self) -> None:
        self._open.append((_thread_seconds(), self.spent))

    def end(self) -> None:
        began, spent = self._open.pop()
        lapse = _less(_thread_seconds(), began, _less(self.spent, spent))  # Blocks may nest.
        self.spent = Seconds(*map(sum, zip(self.spent, lapse, strict=True)))
        with _counting:
            _start_ups[:] = map(sum, zip(_start_ups, lapse, strict=True))


_start_up = _StartUp()
_start_ups = [0.0, 0.0]  # The sum over all threads.
_counting = threading.Lock()
_waits: dict[str, bool] = {}
_warming = threading.RLock()


def _less(first: Seconds, *others: Seconds) -> Seconds:
    return Seconds(*(whole - sum(parts) for whole, *parts in zip(first, *others, strict=True)))


def _queued(thread: str | Path = "/proc/thread-self") -> float:
    """How long a thread has waited for a core. Only Linux tells."""
    with suppress(OSError, IndexError), Path(thread, "schedstat").open("rb", buffering=0) as file:
        return int(file.read(128).split()[1]) / 1e9
    return 0.0


def _thread_seconds() -> Seconds:
    return Seconds(thread_time(), perf_counter() - _queued())


def _process_seconds() -> Seconds:
    queued = sum(map(_queued, Path("/proc/self/task").glob("*")))
    return Seconds(process_time(), perf_counter() - queued)


@cache
def _watch_compiler() -> None:
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, _event: object) -> None:
            _start_up.begin()

        def on_end(self, _event: object) -> None:
            _start_up.end()

    event.register("numba:compiler_lock", Listener())


@contextmanager
def not_timed() -> Iterator[None]:
    """Leave this block out of any timing that is going on."""
    _start_up.begin()
    try:
        yield
    finally:
        _start_up.end()


@contextmanager
def timed_apart(note: Callable[[float], None]) -> Iterator[None]:
    """As `not_timed`, and `note` gets the block's own seconds on this thread."""
    with not_timed():
        before, start = _start_up.spent, _thread_seconds()
        yield
        note(_less(_thread_seconds(), start, _less(_start_up.spent, before)).processor)


class _ImportWatch:
    """Python has no hook for the end of an import, so the statement's function is wrapped.

    Blocks on several threads may end in any order. The last one puts the function back.
    """

    def __init__(self) -> None:
        self._blocks, self._plain = 0, builtins.__import__

    def __enter__(self) -> None:
        with _counting:
            if not self._blocks:
                self._plain, builtins.__import__ = builtins.__import__, self._watched
            self._blocks += 1

    def __exit__(self, *_: object) -> None:
        with _counting:
            self._blocks -= 1
            if not self._blocks:
                builtins.__import__ = self._plain

    def _watched(self, name: str, *arguments: Any, **options: Any) -> Any:
        with nullcontext() if name in sys.modules else not_timed():
            return self._plain(name, *arguments, **options)


_watching_imports = _ImportWatch()


def _measured(work: Callable[[], Value]) -> tuple[Value, Seconds]:
    before, start = _start_up.spent, _thread_seconds()
    value = work()
    return value, _less(_thread_seconds(), start, _less(_start_up.spent, before))


def _processor_seconds(work: Callable[[], Value]) -> tuple[Value, float]:
    """As `_measured` without the clock, which takes longer to read than many items take."""
    start = thread_time() - _start_up.spent.processor
    value = work()
    return value, thread_time() - _start_up.spent.processor - start


def _warm_up(kind: str, warm_up: Callable[[], object]) -> None:
    """Let this thread do what it does only once, and find out whether the work waits."""
    with _warming:  # Alone, or waiting for other threads' Python would look like the work's.
        if is_first := kind not in _waits:
            warm_up()
            if "numba" in sys.modules:
                _watch_compiler()
            seconds = _measured(warm_up)[1]
            _waits[kind] = seconds.clock > 1.25 * seconds.processor + _WAITS_FROM
    if not is_first:
        warm_up()
    _start_up.warm.add(kind)


def timed(
    work: Callable[[], Value], kind: str = "", warm_up: Callable[[], object] | None = None
) -> tuple[Value, float]:
    """Do one item's work on this thread, and give its value and seconds.

    Args:
        kind: Names a plugin's work. Before a thread first times it, it runs `warm_up`, so that
            loading a model is not billed to an image.
        warm_up: A cheaper piece of the same work. Unset: the work itself.
    """
    with as_one_task() if kind else nullcontext():
        if kind and kind not in _start_up.warm:
            _warm_up(kind, warm_up or work)
        if not _waits.get(kind):
            return _processor_seconds(work)
        value, seconds = _measured(work)
    return value, max(seconds)


def timed_together(work: Callable[[], Value]) -> tuple[Value, float]:
    """Do work that uses many threads, and give its value and the sum of their seconds."""
    with _warming:
        _watch_compiler()
    if in_pool():  # Then it has only this thread, and the others do other work.
        return timed(work)
    before, start = Seconds(*_start_ups), _process_seconds()
    with _watching_imports:
        value = work()
    return value, max(0, *_less(_process_seconds(), start, _less(Seconds(*_start_ups), before)))


def quickest(work: Callable[[], object], kind: str) -> float:
    """The seconds of one call: the least of three if it is short enough for noise to matter."""
    seconds: list[float] = []
    while len(seconds) < 3 and min(seconds, default=0) < _NOISY_BELOW:
        seconds.append(timed(work, kind)[1])
    return min(seconds)
