"""Selection by scale, as COLMAP does when it limits its features."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Context, Features, Needs, Selector


@dataclass
class Largest(Selector):
    """Ranks points by their size, and equal sizes by response."""

    name: ClassVar[str] = "largest"
    ranks_only: ClassVar[bool] = True

    def needs(self) -> Needs:
        return Needs(columns=("size",), descriptors=False)

    def select(self, features: Features, context: Context) -> Array:
        rows = features.strongest_first()
        return rows[np.argsort(-features.column("size")[rows], kind="stable")]
