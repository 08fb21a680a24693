"""What a keypoint is worth to retrieval, as learnt from a collection's own matches."""

import numpy as np

from keysieve.api import (
    Array,
    Collection,
    Context,
    Features,
    Photo,
    Record,
    nested,
    random_stream,
    unnested,
)
from keysieve_plugins.selectors._cues import retrieval_cues
from keysieve_plugins.selectors._neighbour_graph import TWO_WORDS, WORDS, NeighbourGraph
from keysieve_plugins.selectors._network import Examples, fit_network, predict

NEEDED_WORDS = (WORDS, TWO_WORDS)

_MOST_IMAGES = 1000
_POINTS_PER_IMAGE = 300
_FEWEST_EXAMPLES = 1000


def images_with(collection: Collection) -> Array:
    """For each word, the number of images that have it."""
    counts = np.zeros(len(collection.vocabulary(WORDS)), np.int32)
    for photo in collection.photos:
        counts[collection.context(photo).words(WORDS).ids] += 1
    return counts


def learn_value(collection: Collection) -> Record:
    """Each word's rarity and, if enough images confirm each other, a network of what they match."""
    neighbours = NeighbourGraph.gather(collection)
    seed = int(collection.rng.integers(2**31))

    def examples_of(photo: Photo) -> Examples | None:
        features, context = collection.features(photo), collection.context(photo)
        is_confirmed = neighbours.confirmations(features, context) > 0
        sides = np.flatnonzero(is_confirmed), np.flatnonzero(~is_confirmed)
        # As many of each side, or an image would teach how well it is covered by others.
        if not (count := min(_POINTS_PER_IMAGE, *map(len, sides))):
            return None
        rng = random_stream(seed, photo.key)
        rows = np.concatenate([rng.choice(side, count, replace=False) for side in sides])
        cues = retrieval_cues(features, context.words(TWO_WORDS))
        return Examples(cues[rows], is_confirmed[rows], np.ones(len(rows)))

    rarity = np.log((len(collection.photos) + 2) / (images_with(collection) + 1)).astype(np.float32)
    examples = list(filter(None, collection.map(examples_of, collection.photos[:_MOST_IMAGES])))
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
