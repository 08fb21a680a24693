"""A matcher pairs the keypoints of two images."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from keysieve.contracts.detectors import Detector
from keysieve.contracts.plugin import Plugin
from keysieve.core.arrays import Array, numbers
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features


class Matches(NamedTuple):
    """Matches, from a matcher that can say how sure it is.

    Attributes:
        indices: (M, 2) integers: a row of the reference, then one of the target.
        confidences: (M,) numbers; higher is surer.
    """

    indices: Array
    confidences: Array | None = None


class Matcher(Plugin, ABC):
    """Proposes matches. Verifying them is the task's work."""

    kind: ClassVar[str] = "matcher"
    is_random: ClassVar[bool] = False
    """Whether it uses its generator, and so is run again for each repeat."""

    def for_task(self, task: str) -> Self:
        """This matcher with any defaults that depend on the task of that name filled in."""
        return self

    def for_detector(self, detector: Detector) -> Self:
        """This matcher with any defaults that depend on the detector filled in, or an error."""
        return self

    @abstractmethod
    def match(
        self, reference: Features, target: Features, rng: np.random.Generator
    ) -> Array | Matches:
        """(M, 2) integers: a row of `reference`, then one of `target`. Either may have no rows."""


class ImageMatcher(Matcher):
    """A matcher that looks at the pixels too."""

    color: ClassVar[bool] = False
    """Whether it takes RGB rather than grey."""

    @abstractmethod
    def match_images(
        self,
        reference: Features,
        target: Features,
        images: tuple[Array, Array],
        rng: np.random.Generator,
    ) -> Array | Matches:
        """As `match`, with the two uint8 images that the positions refer to."""

    def match(
        self, reference: Features, target: Features, rng: np.random.Generator
    ) -> Array | Matches:
        raise KeysieveError("it needs the images, so call match_images")


def checked_matches(returned: Any, reference: Features, target: Features) -> Matches:
    """What a matcher returned, or an error that says what is wrong."""
    is_pair = isinstance(returned, tuple) and len(returned) == 2
    has_both = isinstance(returned, Matches) or (is_pair and getattr(returned[0], "ndim", 0) == 2)
    indices, confidences = returned if has_both else (returned, None)
    wanted = "(M, 2) integers, or Matches(indices, confidences)"
    indices = numbers(indices, "iu", 2, wanted)
    if indices.size and indices.shape[1] != 2:
        raise KeysieveError(f"it must return {wanted}, not an array of shape {indices.shape}")
    indices = indices.reshape(-1, 2)
    if (indices < 0).any() or (indices >= (len(reference), len(target))).any():
        raise KeysieveError("it returned rows that the images don't have")
    if confidences is not None:
        confidences = numbers(confidences, "iuf", 1, "a 1-D array of confidences")
        if confidences.size != len(indices) or not np.isfinite(confidences).all():
            raise KeysieveError("it must return one finite confidence for each match")
        confidences = confidences.astype(np.float32).ravel()
    return Matches(indices.astype(np.int32), confidences)
