"""SIFT (Lowe, 2004), twice: in keysieve's own kernels, and in OpenCV's, which is the reference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import cv2

from keysieve.api import Array, Detector, Features, ScaleSpace, TwoStepDetector, option
from keysieve_plugins.detectors._opencv import OpencvDetector, factory


@dataclass
class _SiftOptions(Detector):
    is_sift: ClassVar[bool] = True
    threshold: float = option(0.04, "Least contrast; higher gives fewer points.", minimum=0)
    edge_threshold: float = option(10.0, "Higher keeps more edge-like points.", minimum=1)
    layers: int = option(3, "Scales per octave.", minimum=1, maximum=16)


@dataclass
class FastSift(_SiftOptions, TwoStepDetector):
    """SIFT with nearly OpenCV's points, several times as fast. It describes on demand."""

    name: ClassVar[str] = "fast_sift"

    def prepare(self, image: Array) -> ScaleSpace:
        return ScaleSpace(image, self.layers, self.threshold, self.edge_threshold)


@dataclass
class Sift(_SiftOptions, OpencvDetector):
    """OpenCV's SIFT: difference-of-Gaussian blobs with 128-byte gradient histograms."""

    name: ClassVar[str] = "sift"

    def create(self) -> Any:
        return factory("SIFT")(
            0, self.layers, self.threshold, self.edge_threshold, 1.6, descriptorType=cv2.CV_8U
        )

    def true_positions(self, features: Features, keypoints: Sequence[cv2.KeyPoint]) -> Array:
        # Doubling the image takes x to 2x + 0.5, and OpenCV then only halves the result.
        return features.xy - 0.25
