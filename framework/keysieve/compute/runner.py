"""Runs per-item work on this machine's threads, with a progress bar."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from time import perf_counter
from typing import TypeVar

from keysieve.compute.threads import as_one_task, parallel_map, thread_count

Item = TypeVar("Item")
Value = TypeVar("Value")

_MANY = 48
_QUICK_SECONDS = 0.0005
_GRACE_SECONDS = 0.02


def chunks(items: Sequence[Item], workers: int) -> Iterator[Sequence[Item]]:
    """Split work so that quick items share a task's overhead, and workers finish together."""
    start = 0
    while start < len(items):
        size = min(16, max(1, (len(items) - start) // (4 * workers)))
        yield items[start : start + size]
        start += size


def apply_to_chunk(function: Callable[[Item], Value], chunk: Sequence[Item]) -> list[Value]:
    """One task's work."""
    return [function(item) for item in chunk]


def _results(function: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[list[Value]]:
    """Work here while items are quick, as cached ones are: threads would only fight for the GIL."""
    done, start = 0, perf_counter()
    while len(items) >= _MANY and done < len(items):
        if perf_counter() - start > _GRACE_SECONDS + done * _QUICK_SECONDS:
            break
        with as_one_task():
            value = function(items[done])
        done += 1
        yield [value]
    yield from parallel_map(partial(apply_to_chunk, function), chunks(items[done:], thread_count()))


class Runner:
    """Applies functions to items in order. Bars appear only on a terminal."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._shows_bars = not quiet and sys.stderr.isatty()

    def map(
        self, label: str, function: Callable[[Item], Value], items: Sequence[Item]
    ) -> Iterator[Value]:
        """Run on this machine."""
        return self._tracked(label, _results(function, items), len(items))

    def distribute(
        self, label: str, function: Callable[[Item], Value], items: Sequence[Item]
    ) -> list[Value]:
        """Run wherever there are workers. The function and the items must pickle."""
        return list(self.map(label, function, items))

    @contextmanager
    def progress(self, label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """Show a bar, and yield the function that advances it."""
        if not self._shows_bars:
            yield lambda _: None
            return
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), *([MofNCompleteColumn()] if total else []))
        self._shows_bars = False  # Work nested inside shares this bar.
        try:
            with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
                yield partial(bar.advance, bar.add_task(label, total=total))
        finally:
            self._shows_bars = True

    def _tracked(self, label: str, results: Iterator[list[Value]], total: int) -> Iterator[Value]:
        with self.progress(label, total) as advance:
            for values in results:
                advance(len(values))
                yield from values
