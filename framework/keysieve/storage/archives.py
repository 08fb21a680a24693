"""Files that users keep: named arrays and JSON in an NPZ, versioned and free of pickles."""

import json
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from keysieve.core.arrays import Array, Record
from keysieve.core.errors import KeysieveError
from keysieve.core.files import atomically
from keysieve.core.listing import SIGNATURE

_HEADER = "keysieve"


def save_archive(path: Path, kind: str, version: int, record: Record) -> None:
    """Write `record` whole or not at all, replacing any file at `path`."""
    arrays = {name: value for name, value in record.items() if isinstance(value, np.ndarray)}
    values = {name: value for name, value in record.items() if name not in arrays}
    header = json.dumps({"kind": kind, "format": version, "values": values})
    arrays[_HEADER] = np.frombuffer(header.encode(), np.uint8)
    with atomically(path) as partial, writing_npz(partial) as write:
        for name, array in arrays.items():
            write(name, array)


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
