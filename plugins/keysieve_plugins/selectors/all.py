"""The control that thins nothing."""

from dataclasses import dataclass
from typing import ClassVar

from keysieve.api import Array, Context, Features, Needs, Selector


@dataclass
class All(Selector):
    """Keeps every point."""

    name: ClassVar[str] = "all"

    def needs(self) -> Needs:
        return Needs(descriptors=False)

    def select(self, features: Features, context: Context) -> Array:
        return features.strongest_first()
