"""Compiles kernels with numba, and keeps the machine code wherever there is room for it."""

import os
import tempfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(
    *signature: Any, calls: Sequence[Path] = (), **options: Any
) -> Callable[[Function], Function]:
    """As numba's `njit(cache=True, nogil=True)`, but it also runs from a read-only install.

    numba compiles a function anew only when its own file changes. `calls` names other files whose
    changes must do so too.
    """
    numba: Any = import_module("numba")

    def decorate(function: Function) -> Function:
        if calls:
            function.__qualname__ += f"_{zlib.crc32(b''.join(map(Path.read_bytes, calls))):x}"

        def jit(cache: bool) -> Function:
            kernel: Function = numba.njit(*signature, cache=cache, nogil=True, **options)(function)
            return kernel

        with suppress(RuntimeError):  # Neither the package's nor the home folder can be written.
            return jit(cache=True)
        with suppress(RuntimeError, OSError):
            numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = _private_folder()
            return jit(cache=True)
        return jit(cache=False)

    return decorate


def _private_folder() -> str:
    """A temporary folder that no other user can write, since numba runs what it finds there."""
    if not hasattr(os, "getuid"):
        return str(Path(tempfile.gettempdir(), "keysieve"))  # Each user of Windows has their own.
    folder = Path(tempfile.gettempdir(), f"keysieve-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    if (status := folder.lstat()).st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(folder)
    return str(folder)
