"""What the search accepts as rows."""

import numpy as np

from keysieve.core.arrays import Array
from keysieve.core.errors import KeysieveError, suggestion

METRICS = ("l2", "hamming")
LARGEST_VALUE = 1e15
"""Squared distances between larger values could overflow float32."""


def checked_rows(values: Array, name: str, metric: str) -> Array:
    """Return `values` as a contiguous (N, D) array of uint8 or float32, or say what is wrong."""
    if metric not in METRICS:
        raise KeysieveError(f"Unknown metric '{metric}'. {suggestion(metric, METRICS)}")
    rows = np.asarray(values)
    if rows.ndim != 2 or (len(rows) and not rows.shape[1]):
        raise KeysieveError(
            f"The {name} must have the shape (rows, columns), one vector a row, not {rows.shape}."
        )
    if rows.dtype == np.uint8:
        return np.ascontiguousarray(rows)
    if metric == "hamming":
        raise KeysieveError(
            f"The hamming metric needs the {name} as uint8, not {rows.dtype}. "
            "Pack the bits with numpy.packbits, or use the metric 'l2'."
        )
    if rows.dtype.kind not in "fiu":
        raise KeysieveError(f"The {name} must hold real numbers, not {rows.dtype}.")
    if rows.size and not -LARGEST_VALUE <= float(rows.min()) <= float(rows.max()) <= LARGEST_VALUE:
        raise KeysieveError(
            f"The {name} must not hold NaN, infinity or values beyond {LARGEST_VALUE:g}. "
            "Remove or rescale those rows."
        )
    return np.ascontiguousarray(rows, np.float32)


def checked_count(k: int, name: str = "k") -> int:
    """Return `k` as an int, or say what is wrong."""
    if not isinstance(k, int | np.integer) or k < 1:
        raise KeysieveError(f"{name} must be a whole number of at least 1, not {k!r}.")
    return int(k)


def padded(rows: Array, multiple: int) -> Array:
    """The bytes of `rows` (N, D), with zeros added to make each row's count a `multiple`."""
    octets = rows.view(np.uint8)
    missing = -octets.shape[1] % multiple
    return np.pad(octets, ((0, 0), (0, missing))) if missing else octets
