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
        return Needs(columns=("response",))

    def select(self, features: Features, context: Context) -> Array:
        rows = features.strongest_first()
        strengths = features.column("response")[rows]
        stronger = np.searchsorted(-self.robustness * strengths, -strengths)
        radii = distance_to_first(features.xy[rows], np.minimum(stronger, np.arange(len(rows))))
        return rows[np.argsort(-radii, kind="stable")]


def distance_to_first(xy: Array, counts: Array) -> Array:
    """The distance from each point i to the nearest of `xy[:counts[i]]`; infinite for none."""
    from scipy.spatial import KDTree

    # A prefix is a union of blocks, one for each bit of its length, and each block has a tree.
    distances, block = np.full(len(xy), np.inf), 64
    rest = counts[:, None] - 1 - np.arange(min(block, len(xy)))
    for start in range(0, len(xy), 4096):
        part = slice(start, start + 4096)
        offsets = xy[np.maximum(rest[part], 0)] - xy[part, None]
        squared = np.where(rest[part] >= 0, np.einsum("ijk,ijk->ij", offsets, offsets), np.inf)
        distances[part] = np.sqrt(squared.min(axis=1))
    while block <= counts.max(initial=0):
        users = np.flatnonzero(counts & block)
        starts = counts[users] & -(2 * block)
        for start in np.unique(starts):
            rows = users[starts == start]
            nearest = KDTree(xy[start : start + block]).query(xy[rows])[0]
            distances[rows] = np.minimum(distances[rows], nearest)
        block *= 2
    return distances
