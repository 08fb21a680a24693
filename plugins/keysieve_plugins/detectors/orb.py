"""ORB (Rublee, Rabaud, Konolige and Bradski, 2011)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import cv2
import numpy as np

from keysieve.api import Array, Features, option
from keysieve_plugins.detectors._opencv import OpencvDetector, factory

_SCALE_STEP = 1.2


@dataclass
class Orb(OpencvDetector):
    """FAST corners in a pyramid, with 256 bits."""

    name: ClassVar[str] = "orb"
    threshold: int = option(20, "Least FAST contrast; higher gives fewer points.", minimum=1)
    max_points: int = option(5000, "About how many points to keep at most.", minimum=1)

    def create(self) -> Any:
        return factory("ORB")(self.max_points, _SCALE_STEP, fastThreshold=self.threshold)

    def true_positions(self, features: Features, keypoints: Sequence[cv2.KeyPoint]) -> Array:
        # OpenCV multiplies by a level's nominal scale, ignoring its rounded size and half a pixel.
        scales = _SCALE_STEP ** np.array([point.octave for point in keypoints])[:, None]
        level_sizes = np.round(features.image_size / scales)
        xy = (features.xy / scales + 0.5) * features.image_size / level_sizes - 0.5
        return np.asarray(xy, np.float32)
