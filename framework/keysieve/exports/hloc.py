"""hloc's feature file: an HDF5 group for each image, in the pixels as its file stores them."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from keysieve.arrays import Array
from keysieve.exports.images import KeptImage
from keysieve.files import atomically
from keysieve.vocabulary import as_floats, transformed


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


def write_hloc(path: Path, images: Iterable[KeptImage]) -> None:
    """Write in float32: hloc's default of float16 rounds positions past 2,048 to even pixels."""
    import h5py

    with atomically(path) as partial, h5py.File(partial, "w") as file:
        for image in images:
            features, group = image.stored(), file.create_group(image.name)
            columns = {
                "keypoints": features.xy,
                "descriptors": unit_descriptors(image).T,
                "scores": features.response,
                "scales": None if features.size is None else features.size / 2,
                "oris": features.angle,
                "image_size": np.array(features.image_size),
            }
            for name, column in columns.items():
                if column is not None:
                    group[name] = column
            group["keypoints"].attrs["uncertainty"] = image.shrinkage
