"""What every format is handed."""

from pathlib import Path
from typing import NamedTuple

from keysieve.contracts.detectors import StoredArrays
from keysieve.core.arrays import Array
from keysieve.core.features import Features
from keysieve.images.orientation import to_stored
from keysieve.images.reading import exif_orientation


class KeptImage(NamedTuple):
    """One image's kept features, best first, in the upright image's original pixels.

    Attributes:
        name: Its path relative to the folder, with forward slashes.
        is_sift: Whether the descriptors are OpenCV's SIFT bytes.
        more: What else the image's imported file held, or the uncertainty of detected positions.
    """

    name: str
    path: Path
    features: Features
    weights: Array | None
    is_sift: bool
    more: StoredArrays

    def stored(self, *, of_tiff: bool = True) -> Features:
        """The features in the pixels as the file stores them, before any EXIF rotation."""
        return to_stored(self.features, exif_orientation(self.path, of_tiff=of_tiff))
