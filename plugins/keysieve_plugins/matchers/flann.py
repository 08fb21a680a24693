"""FLANN (Muja and Lowe, 2009), the matcher of the criteria paper."""

from dataclasses import dataclass
from typing import Any, ClassVar

import cv2
import numpy as np

from keysieve.api import Array, Features, option
from keysieve_plugins.matchers._ratio import RatioMatcher

# FLANN's own numbers for its algorithms and distances, which OpenCV doesn't export.
_KD_TREES, _LSH = 1, 6
_L2, _HAMMING = 1, 9


@dataclass
class Flann(RatioMatcher):
    """Approximate neighbours from random k-d trees, or from hashing for binary descriptors."""

    name: ClassVar[str] = "flann"
    is_random: ClassVar[bool] = True
    trees: int = option(4, "Trees, or hash tables.", minimum=1)
    checks: int = option(32, "Leaves visited for each point.", minimum=2)

    def two_nearest(
        self, reference: Features, target: Features, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        layout: dict[str, Any] = {"algorithm": _KD_TREES, "trees": self.trees}
        dtype: type = np.float32
        distance = _L2
        if target.metric == "hamming":
            layout = {"algorithm": _LSH, "table_number": self.trees, "key_size": 12}
            layout["multi_probe_level"], dtype, distance = 1, np.uint8, _HAMMING
        base: Array = target.descriptors.astype(dtype)
        cv2.setRNGSeed(int(rng.integers(1, 2**31)))  # It holds for this thread alone.
        index = cv2.flann.Index(base, layout, distance)
        return index.knnSearch(
            reference.descriptors.astype(dtype), 2, params={"checks": self.checks}
        )
