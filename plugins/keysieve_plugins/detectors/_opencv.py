"""What the OpenCV detectors share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from keysieve.api import Array, Detector, Features, KeysieveError, size_of

_SMALLEST_SIDE = 8  # Below this, some of OpenCV's detectors raise or read out of bounds.


def factory(name: str) -> Any:
    """OpenCV's `<name>_create`, which version 5 keeps in its contrib module."""
    for module in (cv2, getattr(cv2, "xfeatures2d", None)):
        if create := getattr(module, f"{name}_create", None):
            return create
    raise KeysieveError(
        f"This OpenCV has no {name}: another OpenCV wheel has probably replaced the contrib one. "
        "Uninstall every opencv-* package, then `pip install opencv-contrib-python-headless`."
    )


class OpencvDetector(Detector):
    """Detects and describes in one call: describing a subset later changes the descriptors."""

    @abstractmethod
    def create(self) -> Any:
        """A new `cv2.Feature2D`; they are cheap to make and not safe to share between threads."""

    def true_positions(self, features: Features, keypoints: Sequence[cv2.KeyPoint]) -> Array:
        """The positions, less any error that OpenCV makes in scaling them back to the image."""
        return features.xy

    def detect(self, image: Array) -> Features:
        detector = self.create()
        keypoints, descriptors = (), None
        if min(image.shape) >= _SMALLEST_SIDE:
            keypoints, descriptors = detector.detectAndCompute(image, None)
        if descriptors is None:
            dtype = np.uint8 if detector.descriptorType() == cv2.CV_8U else np.float32
            descriptors = np.empty((0, detector.descriptorSize()), dtype)
        is_binary = detector.defaultNorm() == cv2.NORM_HAMMING
        features = Features.from_cv2(
            keypoints, descriptors, size_of(image), metric="hamming" if is_binary else "l2"
        )
        return replace(features, xy=self.true_positions(features, keypoints))
