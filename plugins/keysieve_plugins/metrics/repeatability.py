"""Whether the kept points of two views lie on the same spots (Mikolajczyk et al., 2005)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Features, MetricContext, Pair, Record, frame, inside, project
from keysieve_plugins.metrics._base import PairMetric, share
from keysieve_plugins.tasks.matching import TOLERANCE


@dataclass
class Repeatability(PairMetric):
    """Points that pair up within 3 px, over the smaller count of points that both images see."""

    name: ClassVar[str] = "repeatability"
    uses_prediction: ClassVar[bool] = False

    def score(self, prediction: Record, pair: Pair, context: MetricContext) -> float | None:
        if pair.homography is None:
            return None
        features = context.stored(pair.reference), context.query(pair.target)
        ours, theirs = seen_by_both(*features, pair.homography)
        return share(repeated_points(ours, theirs), min(len(ours), len(theirs)))


def seen_by_both(reference: Features, target: Features, homography: Array) -> tuple[Array, Array]:
    """The points of each image that fall inside the other, all in the target's pixels."""
    projected = project(reference.xy, homography)
    returned = project(target.xy, np.linalg.inv(homography))
    ours = projected[inside(projected, frame(target.image_size))]
    return ours, target.xy[inside(returned, frame(reference.image_size))]


def repeated_points(source: Array, target: Array) -> int:
    """The largest one-to-one pairing of positions within the tolerance."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching
    from scipy.spatial import KDTree

    if not len(source) or not len(target):
        return 0
    near = KDTree(source).sparse_distance_matrix(KDTree(target), TOLERANCE, output_type="ndarray")
    graph = csr_array((np.ones(len(near)), (near["i"], near["j"])), (len(source), len(target)))
    return int(np.count_nonzero(maximum_bipartite_matching(graph) >= 0))
