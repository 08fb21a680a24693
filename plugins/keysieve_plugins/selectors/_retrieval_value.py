"""What a keypoint is worth to retrieval, as learnt from a collection's own matches."""

from collections.abc import Sequence

import numpy as np

from keysieve.api import (
    Array,
    Collection,
    Context,
    Features,
    Photo,
    Record,
    Words,
    nested,
    random_stream,
    unnested,
)
from keysieve_plugins.selectors._cues import retrieval_cues
from keysieve_plugins.selectors._neighbour_graph import WORDS, NeighbourGraph
from keysieve_plugins.selectors._network import Examples, fit_network, predict

TWO_WORDS = Words(2)
NEEDED_WORDS = (WORDS, TWO_WORDS)

_MOST_IMAGES = 1000
_POINTS_PER_IMAGE = 300
_FEWEST_EXAMPLES = 1000


def first_confirmations(collection: Collection, neighbours: NeighbourGraph) -> list[Array]:
    """How many other images confirm each point, for as many images as are learnt from."""

    def confirmations(photo: Photo) -> Array:
        return neighbours.confirmations(collection.features(photo), collection.context(photo))

    return list(collection.map(confirmations, collection.photos[:_MOST_IMAGES]))


def learn_value(collection: Collection, confirmed: Sequence[Array]) -> Record:
    """Each word's rarity and, if enough images confirm each other, a network of what they match.

    Args:
        confirmed: What `first_confirmations` gives.
    """
    seed = int(collection.rng.integers(2**31))

    def examples_of(number: int) -> Examples | None:
        photo = collection.photos[number]
        features, context = collection.features(photo), collection.context(photo)
        is_confirmed = confirmed[number] > 0
        sides = np.flatnonzero(is_confirmed), np.flatnonzero(~is_confirmed)
        # As many of each side, or an image would teach how well it is covered by others.
        if not (count := min(_POINTS_PER_IMAGE, *map(len, sides))):
            return None
        rng = random_stream(seed, photo.key)
        rows = np.concatenate([rng.choice(side, count, replace=False) for side in sides])
        cues = retrieval_cues(features, context.words(TWO_WORDS))
        return Examples(cues[rows], is_confirmed[rows], np.ones(len(rows)))

    images_with = np.zeros(len(collection.vocabulary(WORDS)), np.int32)
    for photo in collection.photos:
        images_with[collection.context(photo).words(WORDS).ids] += 1
    rarity = np.log((len(collection.photos) + 2) / (images_with + 1)).astype(np.float32)
    examples = list(filter(None, collection.map(examples_of, range(len(confirmed)))))
    if sum(len(example.targets) for example in examples) < _FEWEST_EXAMPLES:
        return {"rarity": rarity}
    return {"rarity": rarity, **nested("network", fit_network(examples, collection))}


def retrieval_value(features: Features, context: Context, state: Record) -> Array:
    """The odds that a point matches, times what a match of its word adds to a tf-idf score."""
    words = context.words(TWO_WORDS)
    if network := unnested("network", state):
        chance = predict(network, retrieval_cues(features, words))
        odds = chance / (1.15 - chance)
    else:
        # With nothing to learn from, trust the points that are farthest from changing their word.
        odds = np.ptp(np.sqrt(words.distances), axis=1)
    return np.asarray(odds * state["rarity"][words.ids[:, 0]] ** 2)
