"""KAZE (Alcantarilla, Bartoli and Davison, 2012)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from keysieve.api import option
from keysieve_plugins.detectors._opencv import OpencvDetector, factory


@dataclass
class Kaze(OpencvDetector):
    """Blobs in a nonlinear scale space, with 64 signed floats."""

    name: ClassVar[str] = "kaze"
    threshold: float = option(0.001, "Least response; higher gives fewer points.", minimum=0)
    extended: bool = option(False, "Describe with 128 floats.")

    def create(self) -> Any:
        return factory("KAZE")(extended=self.extended, threshold=self.threshold)
