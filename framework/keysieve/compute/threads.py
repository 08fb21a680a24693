"""One pool of threads for all per-item work.

OpenCV, BLAS and the numba kernels release the GIL, so threads scale. Inside `using_threads` those
libraries each run on a single thread: results then do not depend on the number of workers.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import cv2
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Value = TypeVar("Value")

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_local = threading.local()


def core_count() -> int:
    """The cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_pool() -> bool:
    """Whether this is one of `parallel_map`'s threads."""
    return getattr(_local, "in_pool", False)


def thread_count() -> int:
    """The threads that `parallel_map` would use here: one when called from inside itself."""
    return 1 if in_pool() else _threads.get() or core_count()


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is limited too)

    return ThreadpoolController()


class _OneThreadEach:
    """The libraries' limits are the whole process's, so the last thread to leave lifts them."""

    def __init__(self) -> None:
        self._lock, self._inside, self._limits = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limits.enter_context(_blas().limit(limits=1))
                self._limits.callback(cv2.setNumThreads, cv2.getNumThreads())
                cv2.setNumThreads(1)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limits.close()


_one_thread_each = _OneThreadEach()


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Give `parallel_map` `count` threads (None: all cores), and the libraries one each."""
    token = _threads.set(count)
    try:
        with _one_thread_each:
            yield
    finally:
        _threads.reset(token)


def leave_cores_to_caller() -> None:
    """Keep the libraries on one thread for good, in a process that is only a worker."""
    cv2.setNumThreads(1)
    _blas().limit(limits=1)


@contextmanager
def as_one_task() -> Iterator[None]:
    """Keep all work on this thread, as it would be inside the pool."""
    token = _threads.set(1)
    try:
        yield
    finally:
        _threads.reset(token)


@cache
def _pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "keysieve", lambda: setattr(_local, "in_pool", True))


def parallel_map(function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
    """Yield `function(item)` in order, running only a few items ahead of the consumer."""
    count = thread_count()
    if count == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Value]] = deque()
    try:
        for item in items:
            pending.append(_pool(count).submit(function, item))
            if len(pending) > 8 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
