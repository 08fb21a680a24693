"""The plain data that travels between stages: arrays, and records of them."""

import json
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keysieve.core.errors import KeysieveError

Array: TypeAlias = NDArray[Any]
"""A NumPy array of any type."""

Matrix: TypeAlias = Any
"""One float32 row per image, of unit length or all zero: an array, or a `csr_array`."""

Record: TypeAlias = Mapping[str, Any]
"""Named arrays and JSON values: all that can be cached, saved and sent to a worker."""


def nested(prefix: str, record: Record) -> dict[str, Any]:
    """Put `record` under `prefix`, so that several records can share one."""
    return {f"{prefix}.{name}": value for name, value in record.items()}


def unnested(prefix: str, record: Record) -> dict[str, Any]:
    """Take out what `nested` put under `prefix`."""
    start = f"{prefix}."
    return {name[len(start) :]: value for name, value in record.items() if name.startswith(start)}


def described(value: object) -> str:
    """What a wrong value is, for a message."""
    if isinstance(value, np.ndarray):
        return f"{value.dtype} of shape {value.shape}"
    return "None" if value is None else f"a {type(value).__name__}"


def numbers(value: Any, kinds: str, dimensions: int, wanted: str) -> Array:
    """What a plugin returned, as an array of one of these NumPy kinds, or an error."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):  # Ragged parts, or a tensor on a GPU.
        array = np.array(None)
    if array.size and (array.dtype.kind not in kinds or array.ndim != dimensions):
        given = array if array.ndim and array.dtype.kind != "O" else value
        raise KeysieveError(f"it must return {wanted}, not {described(given)}")
    return array


def json_scalar(value: object) -> object:
    """A NumPy scalar as Python's, for `json.dumps`."""
    if not isinstance(value, np.generic):
        raise TypeError(described(value))
    return value.item()


def checked_record(value: Any, method: str) -> Record:
    """What a plugin's `method` returned, if it can be stored; else an error."""
    wanted = f"{method} must return a dict of NumPy arrays and JSON values"
    if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
        raise KeysieveError(f"{wanted}, not {described(value)}")
    for name, item in value.items():
        try:
            if not isinstance(item, np.ndarray) or item.dtype.kind in "OV":
                json.dumps(item, default=json_scalar)
        except TypeError as error:
            raise KeysieveError(f"{wanted}, and its '{name}' holds {error}") from None
    return value
