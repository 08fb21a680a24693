"""Files of features that other programs wrote, as named arrays for each image."""

import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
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
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile) as error:
        raise KeysieveError(f"{path} can't be read as HDF5 or NPZ features: {error}") from error


def _columns(holder: Any, prefix: str = "") -> dict[str, Array]:
    return {
        column: np.asarray(holder[prefix + alias])
        for column, aliases in ALIASES.items()
        for alias in reversed(aliases)
        if prefix + alias in holder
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
                self._arrays = frozenset(arrays)
        parts = (array.rpartition("/") for array in arrays)
        self.names = [*dict.fromkeys(n for n, _, c in parts if n and c in ALIASES["keypoints"])]
        if not self.names:
            raise KeysieveError(
                f"{path} has no array named <image>/keypoints. For one NPZ file an image, name "
                "the folder that holds them."
            )

    def read(self, name: str) -> dict[str, Array]:
        """One image's arrays, under the first of their aliases."""
        if self.path.is_dir():
            with _explained(self._files[name]), self._files[name].open("rb") as file:
                return _columns(np.lib.npyio.NpzFile(file, allow_pickle=False))
        with _explained(self.path):
            if not self.is_hdf5:
                own = (f"{name}/{alias}" for aliases in ALIASES.values() for alias in aliases)
                return _columns({k: self._archive[k] for k in own if k in self._arrays}, f"{name}/")
            import h5py

            with h5py.File(self.path, "r") as features:
                return _columns(features[name])
