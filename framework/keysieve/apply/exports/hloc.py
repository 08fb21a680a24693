"""hloc's feature file: an HDF5 group for each image, in the pixels as hloc reads them."""

import io
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from keysieve.apply.exports.images import KeptImage
from keysieve.contracts.vocabulary import as_floats, transformed
from keysieve.core.arrays import Array
from keysieve.core.files import atomically
from keysieve.core.listing import SIGNATURE


def unit_descriptors(image: KeptImage) -> Array:
    """(N, D) float32 rows of unit length, since hloc's matchers take inner products.

    SIFT becomes RootSIFT, as hloc's own does. Bits become signs, which keeps the Hamming order.
    """
    features = image.features
    values = as_floats(features.descriptors, features.metric)
    if features.metric == "hamming":
        values = 2 * values - 1
    elif image.is_sift:
        values = transformed(values, "l2", "root")
    return np.asarray(values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-12))


def _columns(image: KeptImage) -> dict[str, Array]:
    """In float32: hloc's default of float16 rounds positions past 2,048 to even pixels."""
    features = image.stored(of_tiff=False)
    columns = {
        "keypoints": features.xy,
        "descriptors": unit_descriptors(image).T,
        "scores": features.response,
        "scales": None if features.size is None else features.size / 2,
        "oris": features.angle,
        "image_size": np.array(features.image_size),
    }
    return {name: column for name, column in columns.items() if column is not None}


class _Unfailing(io.FileIO):
    """Keeps a failed write from HDF5, which would crash the process as it closes the file."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        view, done = memoryview(data).cast("B"), 0
        try:
            while done < len(view) and self.error is None:
                done += super().write(view[done:])
        except OSError as error:
            self.error = error
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return size or 0


def write_hloc(path: Path, images: Iterable[KeptImage]) -> None:
    """Write the file. Features that came from such a file keep their arrays as they were."""
    import h5py

    with atomically(path) as partial, _Unfailing(partial, "w+") as disk:
        with h5py.File(disk, "w") as file:
            file.attrs["origin"] = np.bytes_(SIGNATURE)
            for image in takewhile(lambda _: disk.error is None, images):
                group = file.create_group(image.name)
                for name, array in {
                    **(image.more.hloc or _columns(image)),
                    **image.more.arrays,
                }.items():
                    group[name] = array.astype(np.bytes_) if array.dtype.kind == "U" else array
                for name, attributes in image.more.attributes.items():
                    if name in group:
                        held = group[name].attrs
                        held.update({key: attributes[key] for key in attributes if key not in held})
        if disk.error is not None:
            raise disk.error
