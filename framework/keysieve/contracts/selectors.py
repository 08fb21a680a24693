"""A selector says which of an image's keypoints to keep."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from keysieve.contracts.context import Context, Fittable
from keysieve.contracts.detectors import Detector
from keysieve.contracts.encoders import Encoder
from keysieve.core.arrays import Array, numbers
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features


@dataclass(frozen=True, eq=False)
class Selection:
    """Kept rows, for a selector that has more to say than their indices.

    Attributes:
        indices: Distinct rows, best first.
        weights: One for each index. They replace the IDF in `bow` and `rootsift`.
        components: A group label for every row that was offered, kept or not, for pictures.
    """

    indices: Array
    weights: Array | None = None
    components: Array | None = None


class Selector(Fittable, ABC):
    """Ranks or filters keypoints. The framework applies the budget afterwards."""

    kind: ClassVar[str] = "selector"
    ranks_only: ClassVar[bool] = False
    """True if it has no rule for how many to keep; without a budget it then keeps a quarter."""
    is_random: ClassVar[bool] = False
    """True if, as a control, it should be averaged over several draws."""
    needs_partners: ClassVar[bool] = False
    """True if it works only by matching the images that it thins with each other."""
    compares_images: ClassVar[bool] = False
    """True if `fit` gathers evidence about the very images that it will thin.

    An index then keeps only the names of its state that start with "model.". To add photographs,
    it fits again on those and their partners, and puts the kept names back.
    """

    def for_encoder(self, encoder: Encoder) -> Self:
        """This selector with any defaults that depend on the encoder that gets its points."""
        return self

    def gives_weights(self) -> bool:
        """Whether its selections carry weights."""
        return False

    def shipped(self, detector: Detector) -> Path | None:
        """A file from `save_selector` that stands for `fit` with these options and this detector.

        It is not used in a run that scores any image that it learnt from.
        """
        return None

    @abstractmethod
    def select(self, features: Features, context: Context) -> Array | Selection:
        """Distinct row indices, best first. Not called for an image without keypoints.

        A filter returns them in rising order or by response. They then keep the order of the
        selector before it in a chain, or else are ordered by response.
        """


def checked_selection(returned: Any, count: int) -> Selection:
    """What a selector returned for `count` keypoints, or an error that says what is wrong."""
    selection = returned if isinstance(returned, Selection) else Selection(returned)
    wanted = "a 1-D array of integer indices (np.flatnonzero turns a mask into one), or a Selection"
    indices = numbers(selection.indices, "iu", 1, wanted).ravel()
    if len(indices) and not 0 <= indices.min() <= indices.max() < count:
        raise KeysieveError(
            f"it returned indices from {indices.min()} to {indices.max()} for {count} keypoints"
        )
    indices = indices.astype(np.int32)
    if np.bincount(indices).max(initial=0) > 1:
        raise KeysieveError("it returned an index more than once")
    weights, components = selection.weights, selection.components
    if weights is not None:
        weights = numbers(weights, "iuf", 1, "a 1-D array of weights").astype(np.float32)
        if weights.shape != indices.shape or not np.isfinite(weights).all():
            raise KeysieveError("it must return one finite weight for each index")
    if components is not None and np.shape(components) != (count,):
        raise KeysieveError("it must return one component label for each keypoint")
    return Selection(indices, weights, components)
