"""Keeps whole tracks: a point is worth keeping in one image only if others keep it too."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np

from keysieve.api import (
    Array,
    Collection,
    Context,
    Features,
    Needs,
    Photo,
    Record,
    Selector,
    Tracks,
    link_tracks,
    option,
    random_stream,
    verify,
)
from keysieve_plugins.matchers.exact import Exact
from keysieve_plugins.selectors._neighbour_graph import WORDS, NeighbourGraph
from keysieve_plugins.selectors.balanced import SPREAD, balance

_MATCHER = Exact(ratio=0.9, mutual=True, root=True)
_CANDIDATES = 30
_FEWEST_PARTNERS = 2
_CELLS, _REACH = 60, 10  # Crowding is kept on a grid, and felt this many cells away.


@dataclass
class WholeTracks(Selector):
    """Matches the images with each other, and ranks long, well-spread tracks first."""

    name: ClassVar[str] = "tracks"
    ranks_only: ClassVar[bool] = True
    needs_partners: ClassVar[bool] = True
    compares_images: ClassVar[bool] = True
    partners: int = option(12, "Most images that each image is matched with.", minimum=1)

    def needs(self) -> Needs:
        return Needs(words=(WORDS,), words_from=2 * self.partners + 2)

    def fit(self, collection: Collection) -> Record:
        counts = [len(collection.features(photo)) for photo in collection.photos]
        matches, support = _verified_matches(collection, self._pairs(collection), counts)
        ids, places = _ranked_points(collection, link_tracks(matches, counts), support)
        order = np.argsort(ids, kind="stable")
        return {"ids": ids[order], "places": places[order]}

    def select(self, features: Features, context: Context) -> Array:
        known, ids = context.state["ids"], point_ids(features)
        at = np.searchsorted(known, ids)
        rows = np.flatnonzero(at < len(known))
        rows = rows[known[at[rows]] == ids[rows]]
        first = rows[np.argsort(context.state["places"][at[rows]], kind="stable")]
        strengths = np.ones(len(features)) if features.response is None else features.response
        return balance(features, strengths, SPREAD, context.limit, first)

    def _pairs(self, collection: Collection) -> list[tuple[int, int]]:
        """Each image with those that `useful` would confirm it by, or all pairs if they are few."""
        if len(collection.photos) < self.needs().words_from:
            return [*combinations(range(len(collection.photos)), 2)]
        graph = NeighbourGraph.gather(collection, max(_CANDIDATES, 2 * self.partners))

        def partners(photo: Photo) -> list[int]:
            found = graph.neighbours(collection.features(photo), collection.context(photo))
            confirming = sum(len(rows) > 0 for rows in found.values())
            count = min(self.partners, confirming + _FEWEST_PARTNERS)
            return sorted(found, key=lambda image: -len(found[image]))[:count]

        rows = enumerate(collection.map(partners, collection.photos))
        return sorted({(min(a, b), max(a, b)) for a, row in rows for b in row})


def _verified_matches(
    collection: Collection, pairs: Sequence[tuple[int, int]], counts: Sequence[int]
) -> tuple[dict[tuple[int, int], Array], list[Array]]:
    """The matches of each pair, and for each keypoint the sum of its matches' confidences."""
    seed = int(collection.rng.integers(2**31))

    def verified(pair: tuple[int, int]) -> tuple[Array, Array] | None:
        photos = [collection.photos[number] for number in pair]
        first, second = map(collection.features, photos)
        rng = random_stream(seed, *(photo.key for photo in photos))
        matches, confidences = _MATCHER.match(first, second, rng)
        views = verify(first.xy[matches[:, 0]], second.xy[matches[:, 1]], second.image_size, rng)
        if views is None or confidences is None:
            return None
        return matches[views.inliers].astype(np.int32), confidences[views.inliers]

    matches, support = {}, [np.zeros(count, np.float32) for count in counts]
    for pair, found in zip(pairs, collection.map(verified, pairs), strict=True):
        if found is not None:
            matches[pair], confidences = found
            for image, rows in zip(pair, matches[pair].T, strict=True):
                support[image][rows] += confidences
    return matches, support


def _ranked_points(
    collection: Collection, linked: Tracks, support: Sequence[Array]
) -> tuple[Array, Array]:
    """The id of each tracked keypoint, and its track's place in the order of taking."""
    from keysieve_plugins.selectors._crowding import whole_tracks_first

    tracks, images, rows = linked
    ids, (supports, sizes) = np.zeros(len(rows), np.uint64), np.ones((2, len(rows)))
    cells, spots = np.zeros((len(rows), 2), np.int32), np.zeros(len(rows), np.intp)
    if not len(rows):
        return ids, np.empty(0, np.int32)
    by_image = np.argsort(images, kind="stable")
    for members in np.split(by_image, np.flatnonzero(np.diff(images[by_image])) + 1):
        image = images[members[0]]
        features = collection.features(collection.photos[image]).take(rows[members])
        ids[members], supports[members] = point_ids(features), support[image][rows[members]]
        cells[members] = np.clip(features.xy / max(features.image_size) * _CELLS, 0, _CELLS)
        _, first, spot = np.unique(_positions(features), return_index=True, return_inverse=True)
        spots[members] = members[first[spot]]
        if features.size is not None:
            sizes[members] = np.maximum(features.size, 1)
    # Many sure matches foretell that a new view finds the point; small points lie most exactly.
    lengths = np.bincount(tracks)
    worth = np.bincount(tracks, supports) / np.sqrt(lengths * np.bincount(tracks, sizes))
    steps = np.square(np.arange(-_REACH, _REACH + 1) / (SPREAD * _CELLS))
    kernel = 1 / (1 + steps + steps[:, None]) ** 2
    starts = np.concatenate([[0], np.cumsum(lengths)])
    order = whole_tracks_first(starts, images, cells, spots, worth, kernel)
    return ids, np.argsort(order).astype(np.int32)[tracks]


def _positions(features: Features) -> Array:
    return np.ascontiguousarray(features.xy).view(np.uint64)[:, 0]


def point_ids(features: Features) -> Array:
    """A 64-bit digest of each keypoint, by which it is known whatever its row is later."""
    start = np.ascontiguousarray(features.descriptors).view(np.uint8)[:, :32]
    factors = np.uint64(0x9E3779B97F4A7C15) ** np.arange(1, start.shape[1] + 1, dtype=np.uint64)
    return np.asarray(_positions(features) + start @ factors)
