"""A matcher pairs the keypoints of two images."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from keysieve.arrays import Array
from keysieve.contracts.plugin import Plugin
from keysieve.features import Features


class Matcher(Plugin, ABC):
    """Proposes matches, which the framework then verifies with RANSAC and scores."""

    kind: ClassVar[str] = "matcher"
    is_random: ClassVar[bool] = False
    """Whether `match` uses its generator, and so is run again for each repeat."""

    @abstractmethod
    def match(self, reference: Features, target: Features, rng: np.random.Generator) -> Array:
        """(M, 2) integer rows: one of `reference`, then one of `target`."""
