"""One NPZ file, with arrays named `<image>/<column>` in keysieve's own conventions."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from keysieve.apply.exports.images import KeptImage
from keysieve.core.files import atomically
from keysieve.storage.archives import writing_npz


def write_npz(path: Path, images: Iterable[KeptImage]) -> None:
    """Write one image after another."""
    with atomically(path) as partial, writing_npz(partial) as write:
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
            columns |= {name: a for name, a in image.more.arrays.items() if a.dtype != object}
            if (noise := image.more.attributes.get("keypoints", {}).get("uncertainty")) is not None:
                columns["uncertainty"] = np.asarray(noise)
            for name, column in columns.items():
                if column is not None:
                    write(f"{image.name}/{name}", column)
