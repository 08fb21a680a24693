"""A mixture of Gaussians with diagonal covariances."""

from typing import NamedTuple

import numpy as np

from keysieve.api import Array, kmeans, parallel_map

_ROWS_IN_CACHE = 512
_ROWS_PER_TASK = 8192


class Mixture(NamedTuple):
    """K Gaussians: `weights` (K,), and `means` and `variances` (K, D)."""

    weights: Array
    means: Array
    variances: Array

    def moments(self, points: Array) -> tuple[Array, Array, Array]:
        """Sums of 1 (K, 1), x (K, D) and x squared (K, D), each point weighted by its posterior."""
        from keysieve_plugins.encoders._kernels import add_moments, softmax, with_squares

        # A log-density is linear in x and x squared, so one product gives them all.
        scaled = self.means / self.variances
        factors = np.hstack([scaled, -0.5 / self.variances], dtype=np.float32)
        bias = np.log(self.weights) - (scaled * self.means + np.log(self.variances)).sum(axis=1) / 2
        bias = bias.astype(np.float32)
        counts, sums = np.zeros(len(bias)), np.zeros(factors.shape, np.float32)
        for start in range(0, len(points), _ROWS_IN_CACHE):
            powers = with_squares(points[start : start + _ROWS_IN_CACHE])
            shares = factors @ powers.T
            softmax(shares, bias)
            add_moments(powers, shares, counts, sums)
        return counts[:, None], sums[:, : points.shape[1]], sums[:, points.shape[1] :]

    def refined(self, points: Array, floor: float) -> "Mixture":
        """One round of expectation-maximisation, with `floor` added to every variance."""
        tasks = np.array_split(points, -(-len(points) // _ROWS_PER_TASK))
        parts = zip(*parallel_map(self.moments, tasks), strict=True)
        counts, first, second = (np.array(part, np.float64).sum(axis=0) for part in parts)
        counts += 1e-6  # A Gaussian that lost all its points must keep a logarithm.
        means = first / counts
        variances = np.maximum(second / counts - means**2, 0) + floor
        return Mixture(counts[:, 0] / counts.sum(), means, variances)


def fit_mixture(points: Array, count: int, *, seed: int, rounds: int = 25) -> Mixture:
    """Fit `count` Gaussians to float32 `points` (N, D), starting from k-means."""
    spread = float(points.var(axis=0).mean()) or 1.0
    means = kmeans(points, count, seed=seed, rounds=5)
    mixture = Mixture(np.full(count, 1 / count), means, np.full(means.shape, spread / 2))
    for _ in range(rounds):
        mixture = mixture.refined(points, floor=spread / 100)
    return mixture
