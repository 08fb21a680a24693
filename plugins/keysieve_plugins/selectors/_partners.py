"""The images that show what an image shows: its partners, and theirs."""

from typing import NamedTuple

import numpy as np

from keysieve.api import Array, Collection, Context, Features, Photo, Record, WordPoints
from keysieve_plugins.selectors._neighbour_graph import TWO_WORDS, WORDS, NeighbourGraph

_ALWAYS_CHECKED = 3
_PATIENCE = 25  # Candidates come most similar first, so partners are rare after this many failures.
_SURE_AFTER = 4  # Inliers, counted from the fewest that make a partner.
_LARGEST_GROUP = 100


class Group(NamedTuple):
    """What an image's group says of its points. Each image counts by how sure its link is.

    Attributes:
        confirmations: For each point, the partners that match it geometrically.
        word_counts: For each point, how often its word occurs in the group.
        images: The size of the group.
    """

    confirmations: Array
    word_counts: Array
    images: float


class Partners:
    """The partners of each image of a `NeighbourGraph`."""

    def __init__(self, record: Record, graph: NeighbourGraph) -> None:
        self._record, self._graph = record, graph

    @staticmethod
    def find(collection: Collection, graph: NeighbourGraph) -> Record:
        """The arrays from which `Partners` are made."""

        def partners(photo: Photo) -> dict[int, float]:
            return _search(graph, collection.features(photo), collection.context(photo))

        found = list(collection.map(partners, collection.photos))
        return {
            "starts": np.cumsum([0, *map(len, found)]),
            "images": np.array([image for each in found for image in each], np.int32),
            "trust": np.array([trust for each in found for trust in each.values()], np.float32),
        }

    def _of(self, image: int) -> dict[int, float]:
        part = slice(*self._record["starts"][image : image + 2])
        images, trust = (self._record[name][part].tolist() for name in ("images", "trust"))
        return dict(zip(images, trust, strict=True))

    def group(self, features: Features, context: Context) -> Group:
        """A hard view has few partners, but those lead to the easy views of its object."""
        graph, itself = self._graph, self._graph.row_of(context.key)
        partners = _search(graph, features, context) if itself is None else self._of(itself)
        words = context.words(TWO_WORDS).ids
        points, confirmations = WordPoints.of(features, words), np.zeros(len(features))
        members = dict(partners)
        for partner, trust in partners.items():
            confirmations[graph.table.inliers(points, partner)] += trust
            for image, onward in self._of(partner).items():
                if onward == 1 and image != itself:
                    members[image] = max(members.get(image, 0), trust)
        closest = sorted(members, key=lambda image: -members[image])[:_LARGEST_GROUP]
        counts = np.zeros(len(context.vocabulary(WORDS)), np.float32)
        for image in closest:
            theirs = graph.table.words(image)
            counts[theirs] += members[image]
            repeated = theirs[1:][theirs[1:] == theirs[:-1]]
            counts[repeated] += members[image]  # So an image counts at most twice for a word.
        return Group(confirmations, counts[words[:, 0]], sum(members[image] for image in closest))


def _search(graph: NeighbourGraph, features: Features, context: Context) -> dict[int, float]:
    """Each partner, with how far it is trusted. Second words find more, but take longer."""
    nearest, both = (WordPoints.of(features, context.words(w).ids) for w in (WORDS, TWO_WORDS))
    partners, last = {}, 0
    for place, image in enumerate(graph.similar(features, context)):
        if place > last + _PATIENCE:
            break
        is_likely = len(graph.table.inliers(nearest, image)) >= graph.min_inliers - 2
        if is_likely or place < _ALWAYS_CHECKED:
            surplus = len(graph.table.inliers(both, image)) - graph.min_inliers + 1
            if surplus > 0:
                partners[image], last = min(surplus / _SURE_AFTER, 1) ** 2, place
    return partners
