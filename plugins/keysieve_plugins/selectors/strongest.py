"""The control that most programs use."""

from dataclasses import dataclass
from typing import ClassVar

from keysieve.api import Array, Context, Features, Needs, Selector


@dataclass
class Strongest(Selector):
    """Ranks points by the detector's response."""

    name: ClassVar[str] = "strongest"
    ranks_only: ClassVar[bool] = True

    def needs(self) -> Needs:
        return Needs(columns=("response",), descriptors=False)

    def select(self, features: Features, context: Context) -> Array:
        return features.strongest_first()
