"""Scores of one image pair. Distances are in the target's original pixels."""

import cv2
import numpy as np

from keysieve.arrays import Array
from keysieve.features import Features
from keysieve.geometry import Size, corners, frame, inside, project
from keysieve.neighbors import NeighborIndex

TOLERANCE = 3.0
MMA_THRESHOLDS = (1, 3, 5, 10)
AUC_THRESHOLDS = (3, 5, 10)


def share(part: float, whole: float) -> float:
    """A ratio that is 0, not undefined, when there is nothing to count."""
    return float(part / whole) if whole else 0.0


def transfer_errors(source: Array, target: Array, homography: Array) -> Array:
    """How far each projected source position lands from its target position."""
    return np.asarray(np.linalg.norm(project(source, homography) - target, axis=1))


def ransac(source: Array, target: Array, rng: np.random.Generator) -> tuple[Array | None, Array]:
    """A homography, or None, and the mask of its inliers.

    OpenCV ignores seeds here but depends on the order of matches, so they are put in a canonical
    order and then shuffled by `rng`.
    """
    inliers = np.zeros(len(source), bool)
    if len(source) < 4:
        return None, inliers
    order = rng.permutation(np.lexsort(np.hstack([source, target]).T))
    estimate, mask = cv2.findHomography(source[order], target[order], cv2.RANSAC, TOLERANCE)
    if estimate is not None:
        inliers[order] = mask.ravel()
    return estimate, inliers


def distinct_matches(source: Array, target: Array) -> int:
    """Count each position once: the smaller number of distinct positions on the two sides."""
    return min(len(np.unique(xy[:, 0] + 1j * xy[:, 1])) for xy in (source, target))


def corner_error(estimate: Array | None, truth: Array, size: Size) -> float:
    """Mean distance between where two homographies put the corners of the reference."""
    if estimate is None or not np.isfinite(estimate).all():
        return np.inf
    return float(transfer_errors(corners(size), project(corners(size), truth), estimate).mean())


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


def mutual_neighbours(reference: Features, target: Features) -> Array:
    """(M, 2) rows of the points that are each other's nearest descriptor."""
    if not len(reference) or not len(target):
        return np.empty((0, 2), np.intp)
    ours, theirs, metric = reference.descriptors, target.descriptors, reference.metric
    forward = NeighborIndex(theirs, metric=metric).search(ours, 1)[0][:, 0]
    chosen = np.unique(forward)
    back = NeighborIndex(ours, metric=metric).search(theirs[chosen], 1)[0][:, 0]
    return np.asarray(np.column_stack([back, chosen])[forward[back] == chosen])


def score_points(
    reference: Features, target: Features, homography: Array
) -> tuple[dict[str, float], int]:
    """The metrics that need no matcher, and the smaller count of points that both images see."""
    projected = project(reference.xy, homography)
    ours = projected[inside(projected, frame(target.image_size))]
    returned = project(target.xy, np.linalg.inv(homography))
    theirs = target.xy[inside(returned, frame(reference.image_size))]
    visible = min(len(ours), len(theirs))
    scores = {"repeatability": share(repeated_points(ours, theirs), visible)}
    mutual = mutual_neighbours(reference, target)
    errors = transfer_errors(reference.xy[mutual[:, 0]], target.xy[mutual[:, 1]], homography)
    for pixels in MMA_THRESHOLDS:
        scores[f"mma_{pixels}px"] = share(int(np.sum(errors <= pixels)), len(errors))
    return scores, visible


def score_matches(
    reference: Features,
    target: Features,
    matches: Array,
    homography: Array | None,
    rng: np.random.Generator,
) -> tuple[dict[str, float], Array]:
    """The metrics of (M, 2) matched rows, and the mask of the correct ones.

    Without a homography, a match is correct when RANSAC verifies it.
    """
    source, matched = reference.xy[matches[:, 0]], target.xy[matches[:, 1]]
    estimate, inliers = ransac(source, matched, rng)
    correct = inliers
    scores = {"matches": float(len(matches)), "inlier_ratio": share(inliers.sum(), len(matches))}
    if homography is not None:
        correct = transfer_errors(source, matched, homography) <= TOLERANCE
        error = corner_error(estimate, homography, reference.image_size)
        for pixels in AUC_THRESHOLDS:
            # The mean of this over pairs is the area under their recall curve, over its width.
            scores[f"homography_auc_{pixels}px"] = max(0.0, 1 - error / pixels)
    count = distinct_matches(source[correct], matched[correct])
    scores["precision"] = share(correct.sum(), len(matches))
    scores["correct_matches"] = float(count)
    scores["match_yield"] = share(count, len(reference))
    return scores, correct
