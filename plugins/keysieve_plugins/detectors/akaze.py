"""Accelerated KAZE (Alcantarilla, Nuevo and Bartoli, 2013)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from keysieve.api import option
from keysieve_plugins.detectors._opencv import OpencvDetector, factory


@dataclass
class Akaze(OpencvDetector):
    """Blobs in a nonlinear scale space, with 486 bits."""

    name: ClassVar[str] = "akaze"
    threshold: float = option(0.001, "Least response; higher gives fewer points.", minimum=0)

    def create(self) -> Any:
        return factory("AKAZE")(threshold=self.threshold)
