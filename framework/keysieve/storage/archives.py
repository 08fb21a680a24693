"""Files that users keep: named arrays and JSON in an NPZ, versioned and free of pickles."""

import json
import math
import os
import shutil
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from keysieve.core.arrays import Array, Record, json_scalar
from keysieve.core.errors import KeysieveError
from keysieve.core.files import atomically
from keysieve.core.listing import SIGNATURE

_HEADER = "keysieve"
_ALIGN = 8


def save_archive(path: Path, kind: str, version: int, record: Record) -> None:
    """Write `record` whole or not at all, replacing any file at `path`."""
    arrays = {name: value for name, value in record.items() if isinstance(value, np.ndarray)}
    values = {name: value for name, value in record.items() if name not in arrays}
    header = json.dumps({"kind": kind, "format": version, "values": values}, default=json_scalar)
    arrays[_HEADER] = np.frombuffer(header.encode(), np.uint8)
    with atomically(path) as partial:
        with writing_npz(partial) as write:
            for name, array in arrays.items():
                write(name, array)
        with partial.open("rb+") as file:
            os.fsync(file.fileno())  # Else a power cut could leave neither version.
        if path.exists():
            shutil.copymode(path, partial)


@contextmanager
def writing_npz(path: Path) -> Iterator[Callable[[str, Array], None]]:
    """Yield a function that adds one array; `np.savez` would need all of them in memory."""

    def write(name: str, array: Array) -> None:
        with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
            np.save(file, array, allow_pickle=False)

    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = SIGNATURE.encode()
        yield write


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
        if file.read(1):  # A member's checksum is compared only at its end.
            raise ValueError(f"{name} is longer than its header says")
    return array


def load_archive(path: Path, kind: str, version: int) -> dict[str, Any]:
    """Read what `save_archive` wrote, if it is of this kind and no newer than `version`."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise KeysieveError(f"{path}: {error.strerror}.") from error
    try:
        with file, zipfile.ZipFile(file) as archive, warnings.catch_warnings(action="ignore"):
            arrays = {n.removesuffix(".npy"): _read_array(archive, n) for n in archive.namelist()}
        header = json.loads(arrays.pop(_HEADER).tobytes())
        found, written, values = header["kind"], header["format"], header["values"]
    except Exception as error:  # One wrong bit makes these readers raise nearly any type.
        cause = str(error).partition("\n")[0][:100]
        raise KeysieveError(f"{path} is damaged, or is not a keysieve {kind}: {cause}") from error
    if found != kind:
        raise KeysieveError(f"{path} holds a keysieve {found}, not a keysieve {kind}.")
    if written > version:
        raise KeysieveError(f"{path} has format {written}; upgrade keysieve to read it.")
    return {**values, **arrays}


def packed(records: Iterable[Record]) -> Record:
    """Many small records as one: all their arrays' bytes end to end, and the rest as JSON."""
    data, layouts = bytearray(), []
    for record in records:
        arrays = {name: value for name, value in record.items() if isinstance(value, np.ndarray)}
        places = {}
        for name, array in arrays.items():
            places[name] = array.shape, array.dtype.str, len(data)
            data += array.tobytes() + bytes(-array.nbytes % _ALIGN)
        layouts.append(({name: v for name, v in record.items() if name not in arrays}, places))
    return {"data": np.frombuffer(data, np.uint8), "layouts": layouts}


def unpacked(record: Record) -> Iterator[Record]:
    """The inverse of `packed`."""
    for values, places in record["layouts"]:
        yield values | {
            name: np.frombuffer(record["data"], dtype, math.prod(shape), start).reshape(shape)
            for name, (shape, dtype, start) in places.items()
        }
