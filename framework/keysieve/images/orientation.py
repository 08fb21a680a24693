"""Moving features between the upright image and the pixels as its file stores them.

keysieve turns every image upright by its EXIF orientation. COLMAP ignores that tag, and so does
hloc in all but TIFFs.
"""

from dataclasses import replace

import numpy as np

from keysieve.core.features import Features


def to_upright(features: Features, orientation: int) -> Features:
    """Features of the stored pixels, in those of the upright image."""
    return _flipped(_transposed(features, orientation), orientation)


def to_stored(features: Features, orientation: int) -> Features:
    """The inverse of `to_upright`."""
    return _transposed(_flipped(features, orientation), orientation)


def _transposed(features: Features, orientation: int) -> Features:
    if orientation <= 4:
        return features
    width, height = features.image_size
    angle = None if features.angle is None else (90 - features.angle) % 360
    return replace(features, xy=features.xy[:, ::-1], angle=angle, image_size=(height, width))


def _flipped(features: Features, orientation: int) -> Features:
    across, down = orientation % 4 in (2, 3), orientation % 4 in (3, 0)
    last = np.array(features.image_size, np.float32) - 1
    angle = features.angle
    if angle is not None and across:
        angle = (180 - angle) % 360
    if angle is not None and down:
        angle = -angle % 360
    xy = np.where([across, down], last - features.xy, features.xy)
    return replace(features, xy=xy, angle=angle)
