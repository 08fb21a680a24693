"""Importing pycolmap, which is an extra, and keeping it quiet."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import cv2  # noqa: F401  (Imported after pycolmap, its PNG writer can crash.)

from keysieve.core.errors import KeysieveError

_ONLY_FATAL = 3
_levels: list[int] = []
_lock = threading.Lock()


def require_pycolmap(purpose: str) -> None:
    """Raise `KeysieveError`, starting with `purpose`, unless pycolmap is installed."""
    if find_spec("pycolmap") is None:
        raise KeysieveError(
            f'{purpose} needs pycolmap: pip install ".[colmap]" in the keysieve checkout.'
        )


@contextmanager
def quiet_pycolmap() -> Iterator[Any]:
    """The module pycolmap, without its log while any thread is inside such a block."""
    import pycolmap

    with _lock:
        _levels.append(pycolmap.logging.minloglevel)
        pycolmap.logging.minloglevel = _ONLY_FATAL
    try:
        yield pycolmap
    finally:
        with _lock:
            pycolmap.logging.minloglevel = _levels.pop()
