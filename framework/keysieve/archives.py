"""Files that users keep: named arrays and JSON in an NPZ, versioned and free of pickles."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from keysieve.arrays import Record
from keysieve.errors import KeysieveError
from keysieve.files import atomically

_HEADER = "keysieve"


def save_archive(path: Path, kind: str, version: int, record: Record) -> None:
    """Write `record` whole or not at all, replacing any file at `path`."""
    arrays = {name: value for name, value in record.items() if isinstance(value, np.ndarray)}
    values = {name: value for name, value in record.items() if name not in arrays}
    header = json.dumps({"kind": kind, "format": version, "values": values})
    arrays[_HEADER] = np.frombuffer(header.encode(), np.uint8)
    with atomically(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_archive(path: Path, kind: str, version: int) -> dict[str, Any]:
    """Read what `save_archive` wrote, if it is of this kind and no newer than `version`."""
    try:
        with path.open("rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        header = json.loads(arrays.pop(_HEADER).tobytes())
        found, written, values = header["kind"], header["format"], header["values"]
    except OSError as error:
        raise KeysieveError(f"{path}: {error.strerror}.") from error
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise KeysieveError(f"{path} is damaged, or is not a keysieve {kind}: {error}") from error
    if found != kind:
        raise KeysieveError(f"{path} holds a keysieve {found}, not a keysieve {kind}.")
    if written > version:
        raise KeysieveError(f"{path} has format {written}; upgrade keysieve to read it.")
    return {**values, **arrays}
