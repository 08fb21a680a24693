"""Improved Fisher vectors (Perronnin, Sánchez and Mensink, 2010)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import (
    Array,
    Collection,
    Context,
    Features,
    Record,
    VectorEncoder,
    as_floats,
    option,
    transformed,
)
from keysieve_plugins.encoders._aggregation import principal_axes, signed_power, unit
from keysieve_plugins.encoders._mixture import Mixture, fit_mixture

_SAMPLES_PER_GAUSSIAN = 1000
_FEWEST_PER_GAUSSIAN = 10


@dataclass
class Fisher(VectorEncoder):
    """How an image's descriptors pull on a mixture of Gaussians fitted to all descriptors."""

    name: ClassVar[str] = "fisher"

    clusters: int = option(64, "Gaussians, or one for ten descriptors if that is fewer", minimum=1)
    components: int = option(64, "Principal components that descriptors are cut to", minimum=1)
    power: float = option(0.5, "Signed power of each entry; 1 for none", minimum=0.01, maximum=1)

    def fit(self, collection: Collection) -> Record:
        sample = collection.sample(_SAMPLES_PER_GAUSSIAN * self.clusters)
        metric = collection.features(collection.photos[0]).metric
        points = as_floats(transformed(sample, metric, "root"), metric)
        # Diagonal Gaussians suit descriptors only once those are decorrelated.
        mean, axes = principal_axes(points, self.components)
        count = max(1, min(self.clusters, len(points) // _FEWEST_PER_GAUSSIAN))
        seed = int(collection.rng.integers(2**31))
        mixture = fit_mixture((points - mean) @ axes, count, seed=seed)
        return {"axes": axes, "offset": mean @ axes, **mixture._asdict()}

    def vector(self, features: Features, context: Context) -> Array:
        state, metric = context.state, features.metric
        points = as_floats(transformed(features.descriptors, metric, "root"), metric)
        mixture = Mixture(state["weights"], state["means"], state["variances"])
        return fisher_vector(points @ state["axes"] - state["offset"], mixture, power=self.power)


def fisher_vector(points: Array, mixture: Mixture, *, power: float = 0.5) -> Array:
    """The unit vector of K + 2KD gradients: by the weights, the means, then the deviations.

    `points` is (N, D). Order and signs are those of scikit-image. No points give a zero vector.
    """
    weights, means, variances = mixture.weights[:, None], mixture.means, mixture.variances
    counts, first, second = mixture.moments(points)
    by_weight = counts - len(points) * weights
    by_mean = (first - counts * means) / np.sqrt(variances)
    by_deviation = (counts - (second - means * (2 * first - counts * means)) / variances) / 2**0.5
    parts = [(part / np.sqrt(weights)).ravel() for part in (by_weight, by_mean, by_deviation)]
    return unit(signed_power(np.concatenate(parts, dtype=np.float32), power))
