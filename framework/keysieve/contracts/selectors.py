"""A selector says which of an image's keypoints to keep."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from keysieve.arrays import Array
from keysieve.contracts.context import Context, Fittable
from keysieve.features import Features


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

    def gives_weights(self) -> bool:
        """Whether its selections carry weights."""
        return False

    @abstractmethod
    def select(self, features: Features, context: Context) -> Array | Selection:
        """Distinct row indices, best first. Not called for an image without keypoints.

        A filter returns them in rising order or by response. They then keep the order of the
        selector before it in a chain, or else are ordered by response.
        """
