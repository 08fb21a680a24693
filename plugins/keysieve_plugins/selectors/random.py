"""The control that knows nothing."""

from dataclasses import dataclass
from typing import ClassVar

from keysieve.api import Array, Context, Features, Needs, Selector


@dataclass
class Random(Selector):
    """Ranks points at random."""

    name: ClassVar[str] = "random"
    ranks_only: ClassVar[bool] = True
    is_random: ClassVar[bool] = True

    def needs(self) -> Needs:
        return Needs(descriptors=False)

    def select(self, features: Features, context: Context) -> Array:
        return context.rng.permutation(len(features))
