"""What every format is handed."""

from pathlib import Path
from typing import NamedTuple

from keysieve.arrays import Array
from keysieve.features import Features
from keysieve.orientation import exif_orientation, to_stored


class KeptImage(NamedTuple):
    """One image's kept features, best first, in the upright image's original pixels.

    Attributes:
        name: Its path relative to the folder, with forward slashes.
        shrinkage: The original's size over the size that it was detected at.
        is_sift: Whether the descriptors are OpenCV's SIFT bytes.
    """

    name: str
    path: Path
    features: Features
    weights: Array | None
    shrinkage: float
    is_sift: bool

    def stored(self) -> Features:
        """The features in the pixels as the file stores them, before any EXIF rotation."""
        return to_stored(self.features, exif_orientation(self.path))
