"""ORB (Rublee, Rabaud, Konolige and Bradski, 2011)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from keysieve.api import option
from keysieve_plugins.detectors._opencv import OpencvDetector, factory


@dataclass
class Orb(OpencvDetector):
    """FAST corners in a pyramid, with 256 bits."""

    name: ClassVar[str] = "orb"
    threshold: int = option(20, "Least FAST contrast; higher gives fewer points.", minimum=1)
    max_points: int = option(5000, "About how many points to keep at most.", minimum=1)

    def create(self) -> Any:
        return factory("ORB")(nfeatures=self.max_points, fastThreshold=self.threshold)
