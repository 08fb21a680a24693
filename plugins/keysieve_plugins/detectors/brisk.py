"""BRISK (Leutenegger, Chli and Siegwart, 2011)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from keysieve.api import option
from keysieve_plugins.detectors._opencv import OpencvDetector, factory


@dataclass
class Brisk(OpencvDetector):
    """AGAST corners in scale space, with 512 bits."""

    name: ClassVar[str] = "brisk"
    threshold: int = option(30, "Least AGAST contrast; higher gives fewer points.", minimum=1)

    def create(self) -> Any:
        return factory("BRISK")(thresh=self.threshold)
