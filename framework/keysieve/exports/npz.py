"""One NPZ file, with arrays named `<image>/<column>` in keysieve's own conventions."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from keysieve.exports.images import KeptImage
from keysieve.files import atomically


def write_npz(path: Path, images: Iterable[KeptImage]) -> None:
    """Write one image after another; `np.savez` would need all of them in memory."""
    with atomically(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for image in images:
            features = image.features
            columns = {
                "keypoints": features.xy,
                "descriptors": features.descriptors,
                "scores": features.response,
                "sizes": features.size,
                "angles": features.angle,
                "weights": image.weights,
                "image_size": np.array(features.image_size),
                "metric": np.array(features.metric),
            }
            for name, column in columns.items():
                if column is not None:
                    with archive.open(f"{image.name}/{name}.npy", "w") as file:
                        np.save(file, column, allow_pickle=False)
