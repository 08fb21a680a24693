"""Wei, Zhang and Zhou, "Feature point screening for image matching": all three criteria."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Context, Features, Needs
from keysieve_plugins.selectors.saliency import Saliency
from keysieve_plugins.selectors.stability import Stability
from keysieve_plugins.selectors.uniqueness import Uniqueness


@dataclass
class Criteria(Saliency, Uniqueness, Stability):
    """The criteria paper: stability, then uniqueness, then saliency, with the options of each."""

    name: ClassVar[str] = "criteria"

    def needs(self) -> Needs:
        return Stability.needs(self) | Uniqueness.needs(self) | Saliency.needs(self)

    def select(self, features: Features, context: Context) -> Array:
        rows = np.flatnonzero(self.is_stable(features, context))
        rows = rows[self.is_unique(features.take(rows))]
        return np.asarray(rows[self.salient_rows(features.take(rows), context.image())])
