"""Files of features that other programs wrote, as named arrays for each image."""

import threading
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from keysieve.api import Array, KeysieveError, find_files

ALIASES = {
    "keypoints": ("keypoints", "xy", "kpts"),
    "descriptors": ("descriptors", "desc"),
    "scores": ("scores", "keypoint_scores", "response"),
    **{name: (name,) for name in ("sizes", "scales", "angles", "oris", "image_size", "metric")},
}
KNOWN = frozenset(alias for aliases in ALIASES.values() for alias in aliases)

_reading = threading.Lock()


def feature_files(path: Path) -> list[Path]:
    """The file itself, or the NPZ files below a folder."""
    if not path.exists():
        raise KeysieveError(f"detector.path={path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    if not (files := [file for file in find_files(path) if file.suffix.lower() == ".npz"]):
        raise KeysieveError(f"detector.path={path} holds no .npz file. Name an HDF5 file itself.")
    return files


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        with _reading:
            yield
    except Exception as error:  # On a damaged file, these readers raise nearly any type.
        raise KeysieveError(f"{path} can't be read as HDF5 or NPZ features: {error}") from error


def known_columns(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The arrays that features are made from, under the first of their aliases."""
    return {
        column: arrays[alias]
        for column, aliases in ALIASES.items()
        for alias in reversed(aliases)
        if alias in arrays
    }


class Store:
    """An HDF5 or NPZ file of `<image>/<column>` arrays, or a folder of `<image>.npz` files."""

    def __init__(self, path: Path) -> None:
        self.path, self.is_hdf5 = path, False
        files = feature_files(path)
        if path.is_dir():
            self._files = {file.relative_to(path).as_posix()[:-4]: file for file in files}
            self.names = list(self._files)
            return
        with _explained(path):
            self.is_hdf5 = not zipfile.is_zipfile(path)
            arrays: list[str] = []
            if self.is_hdf5:
                import h5py

                with h5py.File(path, "r") as file:
                    file.visit(arrays.append)
            else:
                # Kept open, since opening reads the list of every image's arrays.
                self._archive = np.load(path, allow_pickle=False)
                arrays = self._archive.files
        self._columns: dict[str, list[str]] = defaultdict(list)
        for name, _, column in (array.rpartition("/") for array in arrays):
            self._columns[name].append(column)
        has_points = set(ALIASES["keypoints"]).intersection
        self.names = [
            name for name, columns in self._columns.items() if name and has_points(columns)
        ]
        if not self.names:
            raise KeysieveError(
                f"{path} has no array named <image>/keypoints. For one NPZ file an image, name "
                "the folder that holds them."
            )

    @contextmanager
    def _image(self, name: str) -> Iterator[tuple[Any, dict[str, str]]]:
        """What holds an image's arrays, and their keys in it by their names."""
        if self.path.is_dir():
            with _explained(self._files[name]), self._files[name].open("rb") as file:
                archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
                yield archive, {column: column for column in archive}
        elif self.is_hdf5:
            import h5py

            with _explained(self.path), h5py.File(self.path, "r") as features:
                keys: list[str] = []
                features[name].visit(keys.append)
                yield features[name], {k: k for k in keys if hasattr(features[name][k], "dtype")}
        else:
            with _explained(self.path):
                yield self._archive, {column: f"{name}/{column}" for column in self._columns[name]}

    def read(self, name: str, wanted: Collection[str] | None = None) -> dict[str, Array]:
        """One image's arrays by their own names: those `wanted`, or else all."""
        with self._image(name) as (holder, keys):
            chosen = [column for column in keys if wanted is None or column in wanted]
            return {column: np.asarray(holder[keys[column]]) for column in chosen}

    def attributes(self, name: str) -> dict[str, dict[str, Any]]:
        """The HDF5 attributes of an image's arrays, of its group, ".", and of the file, "/"."""
        if not self.is_hdf5:
            return {}
        with self._image(name) as (group, keys):
            return {key: dict(group[key].attrs) for key in (*keys, ".", "/")}

    @cached_property
    def has_scores(self) -> bool:
        """Whether any image's scores rank its points. hloc's SIFT writes zeros."""
        scores = (self.read(name, ALIASES["scores"]).values() for name in self.names)
        return any((array.ravel()[:1] != array.ravel()).any() for own in scores for array in own)
