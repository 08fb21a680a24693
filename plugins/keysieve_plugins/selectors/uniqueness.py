"""The uniqueness criterion of Wei, Zhang and Zhou."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Context, Features, Selector, as_floats, option


@dataclass
class Uniqueness(Selector):
    """Drops points that have a look-alike close by."""

    name: ClassVar[str] = "uniqueness"
    window: float = option(50.0, "Side of the square searched, in pixels.", minimum=0)
    threshold: float = option(0.3, "Largest relative entropy of a look-alike (T).", minimum=0)
    bits: float = option(
        0.2, "For binary descriptors: largest share of differing bits.", minimum=0, maximum=1
    )

    def select(self, features: Features, context: Context) -> Array:
        return features.strongest_first(np.flatnonzero(self.is_unique(features)))

    def is_unique(self, features: Features) -> Array:
        from keysieve_plugins.selectors._nearby import has_look_alike

        # Both measures are own[p] - left[p] . right[q], so one search serves them.
        if features.metric == "hamming":
            signs = 2 * as_floats(features.descriptors, "hamming") - 1
            own = np.full(len(features), 0.5, np.float32)
            left, right, limit = signs, signs / np.float32(2 * signs.shape[1]), self.bits
        else:
            left = as_distributions(features.descriptors)
            right, limit = np.log(left), self.threshold
            own = np.einsum("ij,ij->i", left, right)
        return ~has_look_alike(features.xy, self.window / 2, own, left, right, limit)


def as_distributions(descriptors: Array) -> Array:
    """Rows that are positive and sum to one; signed descriptors are split into their two parts."""
    values = descriptors.astype(np.float32)
    if (values < 0).any():
        values = np.hstack([np.maximum(values, 0), np.maximum(-values, 0)])
    values /= np.maximum(values.sum(axis=1, keepdims=True), 1e-12)
    values += 0.01 / values.shape[1]
    return np.asarray(values / values.sum(axis=1, keepdims=True))
