"""SIFT (Lowe, 2004)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import cv2

from keysieve.api import Array, Features, option
from keysieve_plugins.detectors._opencv import OpencvDetector, factory


@dataclass
class Sift(OpencvDetector):
    """Difference-of-Gaussian blobs with 128-byte gradient histograms."""

    name: ClassVar[str] = "sift"
    threshold: float = option(0.04, "Least contrast; higher gives fewer points.", minimum=0)
    edge_threshold: float = option(10.0, "Higher keeps more edge-like points.", minimum=1)
    layers: int = option(3, "Scales per octave.", minimum=1, maximum=16)

    def create(self) -> Any:
        return factory("SIFT")(
            0, self.layers, self.threshold, self.edge_threshold, 1.6, descriptorType=cv2.CV_8U
        )

    def true_positions(self, features: Features, keypoints: Sequence[cv2.KeyPoint]) -> Array:
        # Doubling the image takes x to 2x + 0.5, and OpenCV then only halves the result.
        return features.xy - 0.25
