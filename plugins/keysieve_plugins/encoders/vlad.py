"""Vector of locally aggregated descriptors (Jégou et al., 2010)."""

from dataclasses import dataclass
from typing import ClassVar

from keysieve.api import Array, Context, Features, Needs, VectorEncoder, Words, option
from keysieve_plugins.encoders._aggregation import residuals, signed_power, unit


@dataclass
class Vlad(VectorEncoder):
    """For each of a few words, the summed offsets of its descriptors from it."""

    name: ClassVar[str] = "vlad"

    clusters: int = option(64, "Words; each adds a descriptor's length to the vector", minimum=1)
    power: float = option(0.5, "Signed power of each entry; 1 for none", minimum=0.01, maximum=1)
    intra_normalize: bool = option(False, "Give each word's part of the vector the same length")

    def needs(self) -> Needs:
        return Needs(words=(Words(size=self.clusters),))

    def vector(self, features: Features, context: Context) -> Array:
        [request] = self.needs().words
        sums = residuals(features, context.vocabulary(request), context.words(request).ids)
        sums = signed_power(sums, self.power)
        return unit((unit(sums) if self.intra_normalize else sums).ravel())
