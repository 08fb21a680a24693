"""Clusters of a large base, and how many of them a query must see."""

import math

import numpy as np

from keysieve.compute.neighbors.clustering import refine_centres
from keysieve.compute.neighbors.index import NeighborIndex
from keysieve.core.arrays import Array

TRIAL_ROWS, TRIAL_NEIGHBOURS = 1000, 50


class Cells:
    """Divides `base` (M, D) into `count` cells; `labels` (M,) gives each row's.

    How well rows cluster varies: descriptors need twice the probes that trained words do. So a
    trial, with some base rows as queries, measures how many cells give the wanted `recall`.
    """

    def __init__(self, base: Array, metric: str, seed: int, recall: float):
        # Centres that fill whole blocks of any tile cost no more to search.
        self.count = 32 * round(1.6 * math.sqrt(len(base)) / 32)
        sample = base[np.random.default_rng(seed).permutation(len(base))[: 48 * self.count]]
        centres = refine_centres(sample, sample[: self.count], metric, seed, rounds=6)
        self._centres = NeighborIndex(centres, metric=metric)
        self.labels = self._centres.search(base, 1)[0][:, 0]

        trial = sample[-TRIAL_ROWS:]
        neighbours = NeighborIndex(base, metric=metric).search(trial, TRIAL_NEIGHBOURS + 1)[0]
        cell_ranks = self._centres.search(trial, self.count)[0].argsort(axis=1)
        # The first neighbour is the row itself. Each k also counts the next one, for steadiness.
        ranks = np.take_along_axis(cell_ranks, self.labels[neighbours[:, 1:]], axis=1)
        self._needed = [np.quantile(ranks[:, : k + 2], recall) + 1 for k in range(ranks.shape[1])]

    def probe_count(self, k: int) -> int:
        """How many cells a search for `k` rows sees: all, where choosing them would cost more."""
        beyond_trial = max(k / TRIAL_NEIGHBOURS, 1) ** (1 / 3)
        count = math.ceil(self._needed[min(k, TRIAL_NEIGHBOURS) - 1] * beyond_trial)
        return count if count <= self.count // 2 else self.count

    def probes(self, queries: Array, k: int) -> Array | None:
        """Each query's cells (N, P), nearest first, or None for all."""
        count = self.probe_count(k)
        return self._centres.search(queries, count)[0] if count < self.count else None
