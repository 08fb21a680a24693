"""Measures what a method costs, without what a process pays only once."""

import threading
from collections.abc import Callable
from time import perf_counter
from typing import TypeVar

Value = TypeVar("Value")

_NOISY_BELOW = 0.01
_warm: set[str] = set()
_warming = threading.RLock()


def timed(function: Callable[[], Value], warm_up: str = "") -> tuple[Value, float]:
    """Call `function`, and give its value and seconds.

    `warm_up` names a kind of work whose first call in a process is made once more beforehand,
    so that no result remembers the time of imports and of numba's compiler as its own.
    """
    if warm_up and warm_up not in _warm:
        with _warming:
            if warm_up not in _warm:
                function()
                _warm.add(warm_up)
    start = perf_counter()
    return function(), perf_counter() - start


def quickest(function: Callable[[], object]) -> float:
    """The seconds of one call: the least of three if it is short enough for noise to matter."""
    seconds: list[float] = []
    while len(seconds) < 3 and min(seconds, default=0) < _NOISY_BELOW:
        seconds.append(timed(function)[1])
    return min(seconds)
