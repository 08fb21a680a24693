"""Adaptive non-maximal suppression (Brown, Szeliski and Winder, CVPR 2005)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Context, Features, Needs, Selector, option


@dataclass
class Anms(Selector):
    """Ranks points by their distance to a clearly stronger one, which spreads them out."""

    name: ClassVar[str] = "anms"
    ranks_only: ClassVar[bool] = True
    robustness: float = option(
        0.9, "A point suppresses those below this share of its response.", minimum=0, maximum=1
    )

    def needs(self) -> Needs:
        return Needs(columns=("response",), descriptors=False)

    def select(self, features: Features, context: Context) -> Array:
        from keysieve_plugins.selectors._nearby import distance_to_first

        rows = features.strongest_first()
        strengths = features.column("response")[rows].astype(np.float64)
        stronger = np.searchsorted(-self.robustness * strengths, -strengths)
        radii = distance_to_first(features.xy[rows], np.minimum(stronger, np.arange(len(rows))))
        return rows[np.argsort(-radii, kind="stable")]
