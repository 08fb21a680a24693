"""Reading a pickle of plain data without running anything that it names.

No name in the file is imported. NumPy's own constructors are not safe on hostile arguments (an
object array can be built over raw bytes), so stand-ins record an array's parts, and
`numpy.frombuffer` builds it only if it holds numbers or text.
"""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np

from keysieve.api import KeysieveError


class _Dtype:
    def __init__(self, code: str, *_flags: object) -> None:
        if not re.fullmatch(r"[biufUO]\d+", code):
            raise pickle.UnpicklingError(f"arrays of type {code} are not allowed")
        self.code, self.order = code, "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.order = state[1]


class _Array(list[Any]):
    """An array's values, as a flat list."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *_, dtype, _fortran, data = state
        self[:] = _values(data, dtype)


def _values(data: Any, dtype: _Dtype, *_layout: object) -> list[Any]:
    if isinstance(data, list):  # An object array, whose items were unpickled one by one.
        return data
    raw = data.encode("latin1") if isinstance(data, str) else data
    return list(np.frombuffer(raw, np.dtype(dtype.order + dtype.code)).tolist())


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # Each is made afresh, since a pickle can set attributes on whatever it is given.
        stand_ins = {
            ("numpy", "dtype"): lambda *args: _Dtype(*args),
            ("numpy", "ndarray"): lambda: None,
            ("numpy", "_reconstruct"): lambda *_: _Array(),
            ("numpy", "_frombuffer"): lambda *args: _values(*args),
            ("numpy", "scalar"): lambda dtype, data: _values(data, dtype)[0],
            ("_codecs", "encode"): lambda text, _: text.encode("latin1"),
            ("__builtin__", "bytes"): lambda: b"",
        }
        if stand_in := stand_ins.get((module.partition(".")[0], name)):
            return stand_in
        raise _Code(f"{module}.{name}")


class _Code(pickle.UnpicklingError):
    """The pickle names something other than plain data."""


def read_plain_pickle(path: Path) -> Any:
    """The dictionaries, lists, text and numbers in a pickle. Arrays come back as flat lists."""
    try:
        with path.open("rb") as file:
            return _Unpickler(file, encoding="latin1").load()
    except _Code as error:
        raise KeysieveError(
            f"{path} is refused: it asks for {error}, and could run code. Ground truth holds "
            "only lists, text and numbers. Get a fresh copy from its authors."
        ) from None
