"""What can be told of a keypoint without detecting again. Cues that features lack are zero."""

import numpy as np

from keysieve.api import Array, Assignment, Features, NeighborIndex, as_floats, transformed

_MOST_RIVALS = 3000


def matching_cues(features: Features) -> Array:
    """(N, C) float32: strength, look-alikes, crowding, and last the descriptor."""
    rivals = _rival_distances(features)
    size = 1 if features.size is None else np.maximum(features.size, 0.1)[:, None]
    crowding = np.log(_neighbour_distances(features.xy) / size + 0.1)
    columns = [_strength(features), rivals, rivals[:, :1] - np.median(rivals[:, 0]), crowding]
    return np.hstack([*columns, descriptor_cues(features)], dtype=np.float32)


def descriptor_cues(features: Features) -> Array:
    """The square roots of the descriptors, or their bits."""
    return as_floats(transformed(features.descriptors, features.metric, "root"), features.metric)


def retrieval_cues(features: Features, words: Assignment) -> Array:
    """(N, C) float32: strength, orientation, and how firmly a point belongs to its word."""
    turns = np.zeros(len(features)) if features.angle is None else np.radians(features.angle)
    turns = turns[:, None] * [2, 4]  # Buildings favour the vertical and the horizontal.
    nearest, second = np.sqrt(_nth(words.distances, [0, 1])).T
    _, word, repeats = np.unique(words.ids[:, 0], return_inverse=True, return_counts=True)
    firmness = [nearest, second - nearest, nearest / (second + 1e-6), np.log(repeats[word])]
    columns = [_strength(features), np.cos(turns), np.sin(turns), np.column_stack(firmness)]
    return np.hstack(columns, dtype=np.float32)


def _strength(features: Features) -> Array:
    cues = np.zeros((len(features), 3))
    if features.size is not None:
        cues[:, 0] = np.log(np.maximum(features.size, 0.1))
    if features.response is not None:
        cues[:, 1] = np.log(np.abs(features.response) + 1e-12)
        cues[features.strongest_first(), 2] = np.linspace(1, 0, len(features))
    return cues


def _nth(distances: Array, positions: list[int]) -> Array:
    return distances[:, np.minimum(positions, distances.shape[1] - 1)]


def _rival_distances(features: Features) -> Array:
    """Distances to the most similar other descriptors: a point with a twin fails the ratio test."""
    rivals = features.strongest_first()[:_MOST_RIVALS]
    index = NeighborIndex(features.descriptors[rivals], metric=features.metric)
    distances = np.sqrt(index.search(features.descriptors, 5)[1])
    others = _nth(distances, [0, 1, 3])
    others[rivals] = _nth(distances[rivals], [1, 2, 4])  # These find themselves first.
    return others


def _neighbour_distances(xy: Array) -> Array:
    from scipy.spatial import KDTree

    distances = KDTree(xy, balanced_tree=False).query(xy, [*range(1, min(6, len(xy)) + 1)])[0]
    return _nth(distances, [1, 2, 5])
