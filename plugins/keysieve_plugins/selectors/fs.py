"""A stand-in for FS, the baseline of the criteria paper, whose source could not be identified."""

from dataclasses import dataclass
from typing import ClassVar

from keysieve.api import Array, Context, Features, Needs, Selector, allowance, option


@dataclass
class Fs(Selector):
    """A stand-in for the criteria paper's baseline: the strongest points, as many as it kept."""

    name: ClassVar[str] = "fs"
    caveat: ClassVar[str] = "stand-in"
    share: float = option(0.14, "Share of the points kept.", minimum=0, maximum=1)

    def needs(self) -> Needs:
        return Needs(columns=("response",), descriptors=False)

    def select(self, features: Features, context: Context) -> Array:
        return features.strongest_first()[: allowance(float(self.share), len(features))]
