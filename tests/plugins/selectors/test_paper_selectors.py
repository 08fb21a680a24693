"""The papers' selectors against naive versions of their definitions."""

from dataclasses import replace
from itertools import product
from math import ceil
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.special import rel_entr
from skimage.measure import shannon_entropy

import keysieve
from keysieve.api import Assignment, allowance
from keysieve_plugins import selectors
from keysieve_plugins.selectors import adaptive_graph, graph, stability, tuned_graph
from runs import random_features
from users import picture

SEEDS = range(6)


def context(words=None, state=None, image=None):
    return SimpleNamespace(
        words=lambda _: Assignment(words, words), state=state, image=lambda: image
    )


def random_words(rng, count, vocabulary, depth):
    return np.argsort(rng.random((count, vocabulary)), axis=1)[:, :depth].astype(np.int32)


def naive_graph(features, words, c):
    shared = np.array([[len(set(a) & set(b)) for b in words] for a in words])
    np.fill_diagonal(shared, 0)
    sigma = features.size.astype(float) / 2
    distance = np.linalg.norm(features.xy[:, None].astype(float) - features.xy, axis=2)
    ratio = sigma[:, None] / sigma
    links = (shared > 0) & (distance < c * (sigma[:, None] + sigma)) & (ratio > 0.5) & (ratio < 1.5)
    return connected_components(links, directed=False)[1], shared


@pytest.mark.parametrize(("seed", "c"), list(product(SEEDS, [2, 5, 10])))
def test_graph_follows_equations_3_to_8(seed, c):
    rng = np.random.default_rng(seed)
    features, words = random_features(rng, 150), random_words(rng, 150, 150, 6)
    labels, shared = naive_graph(features, words, c)
    sizes = np.bincount(labels)[labels]
    lone = sizes == 1
    expected = ((sizes > 1) & (sizes <= 4)) | (lone & ((shared * lone).max(axis=1) > 1))

    selector = selectors.Graph(words=6, c=c, gamma=4, n=1, weights="image")
    selection = selector.select(features, context(words))
    assert sorted(selection.indices) == np.flatnonzero(expected).tolist()
    assert (np.diff(features.response[selection.indices]) <= 0).all()
    found = selection.components
    assert np.array_equal(found[:, None] == found, labels[:, None] == labels)
    own = np.array(
        [np.mean([np.log(150 / ((words[:, 0] == w).sum() + 1)) for w in r]) for r in words]
    )
    assert selection.weights == pytest.approx(
        [own[labels == labels[i]].mean() for i in selection.indices]
    )


def test_database_weights_count_images():
    features = random_features(np.random.default_rng(0), 2)
    features = replace(features, xy=np.zeros((2, 2), np.float32), size=np.ones(2, np.float32))
    state = {"images": 12, "images_with": np.array([2, 5, 0])}
    selector = selectors.Graph(words=2, weights="database")
    weights = selector.select(features, context(np.array([[0, 1], [1, 2]]), state)).weights
    assert weights == pytest.approx([np.log(4 * 2 * 2 * 12) / 4] * 2)


def test_the_depth_shrinks_with_the_vocabulary():
    assert [graph.default_depth(size) for size in (1, 1000, 100_000, 10**6)] == [1, 5, 50, 50]


@pytest.mark.parametrize(("seed", "epsilon"), list(product(SEEDS, [0, 0.5, 0.9, 1])))
def test_equation_9_finds_the_fewest_points(seed, epsilon):
    rng = np.random.default_rng(seed)
    sizes, matches = rng.geometric(0.4, 200), rng.integers(0, 2, 200)
    overlaps = rng.integers(0, 5, 200) * (sizes == 1)

    def kept(gamma, n):
        return np.where(sizes == 1, overlaps > n, sizes <= gamma)

    masks = [kept(gamma, n) for gamma, n in product(range(1, 30), range(-1, 6))]
    fewest = min(mask.sum() for mask in masks if matches[mask].sum() >= epsilon * matches.sum())
    found = tuned_graph.fewest_points(sizes, overlaps, matches, epsilon)
    mask = kept(found["gamma"], found["n"])
    assert mask.sum() == fewest
    assert matches[mask].sum() >= epsilon * matches.sum()


def test_adaptive_gamma_is_the_tail_of_a_power_law():
    for exponent in (1.0, 2.0):
        sizes = np.round(1.5 * (1 + np.random.default_rng(0).pareto(exponent, 20_000)))
        expected = np.quantile(sizes, 0.99)
        assert adaptive_graph.chance_limit(sizes, 0.01) == pytest.approx(expected, rel=0.3)
    assert adaptive_graph.chance_limit(np.ones(5), 0.01) == 2


@pytest.mark.parametrize(("seed", "kind"), list(product(SEEDS, ["bytes", "signed", "binary"])))
def test_uniqueness_is_relative_entropy_among_neighbours(seed, kind):
    rng = np.random.default_rng(seed)
    features = random_features(rng, 200, metric="hamming" if kind == "binary" else "l2")
    if kind == "signed":
        features = replace(features, descriptors=rng.normal(1, 0.6, (200, 6)).astype(np.float32))
    values = features.descriptors.astype(float)
    if kind == "binary":
        bits = np.unpackbits(features.descriptors, axis=1)
        is_alike = (bits[:, None] != bits).mean(axis=2) <= 0.3
    else:
        values = np.hstack([values, -values]).clip(0) if kind == "signed" else values
        p = (values / values.sum(axis=1, keepdims=True) + 0.01 / values.shape[1]) / 1.01
        is_alike = rel_entr(p[:, None], p).sum(axis=2) <= 0.2
    is_near = np.abs(features.xy[:, None] - features.xy).max(axis=2) <= 25
    expected = ~(is_alike & is_near & ~np.eye(200, dtype=bool)).any(axis=1)
    assert 0 < expected.sum() < 200
    found = selectors.Uniqueness(threshold=0.2, bits=0.3).select(features, None)
    assert sorted(found) == np.flatnonzero(expected).tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_saliency_keeps_a_share_of_busy_cells_and_one_point_of_others(seed):
    features = random_features(np.random.default_rng(seed), 300)
    image = picture(seed, 400)[:150, :200, 1]
    if image.shape != (150, 200):
        image = np.resize(image, (150, 200))
    cells = list(product(range(5), range(5)))
    entropy = {
        (r, c): shannon_entropy(image[30 * r : 30 * r + 30, 40 * c : 40 * c + 40]) for r, c in cells
    }
    expected = []
    for row, column in cells:
        members = [
            i for i, (x, y) in enumerate(features.xy + 0.5) if (y // 30, x // 40) == (row, column)
        ]
        is_busy = entropy[row, column] > np.mean([*entropy.values()])
        count = ceil(len(members) * 3 / 10) if is_busy else 1
        expected += sorted(members, key=lambda i: -features.response[i])[:count]
    assert sorted(selectors.Saliency().select(features, context(image=image))) == sorted(expected)


def test_stability_needs_a_sighting_in_every_copy():
    features = random_features(np.random.default_rng(0), 4, size=(100, 100))
    features = replace(features, xy=np.array([[10, 10], [30, 30], [50, 50], [70, 70]], np.float32))
    shrunk = (features.xy + 0.5) * 0.8 - 0.5
    sightings = iter([features.xy + np.array([[1.5], [0], [1.6], [0]]), shrunk[:3], features.xy])
    fake = context(image=np.zeros((100, 100), np.uint8))
    fake.rng, fake.detect = np.random.default_rng(0), lambda _: SimpleNamespace(xy=next(sightings))
    assert sorted(selectors.Stability().select(features, fake)) == [0, 1]


def test_salt_and_pepper_changes_its_share():
    noisy = stability.salt_and_pepper(np.full((50, 40), 9, np.uint8), 0.1, np.random.default_rng(0))
    assert (noisy != 9).sum() == 200
    assert set(noisy.ravel()) == {0, 9, 255}


def test_criteria_is_the_chain_of_its_three_parts():
    features = keysieve.detect(picture(0))
    chain = keysieve.select(features, ["stability", "uniqueness", "saliency"])
    assert 10 < len(chain) < len(features) / 3
    assert sorted(map(tuple, keysieve.select(features, "criteria").xy)) == sorted(
        map(tuple, chain.xy)
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_anms_ranks_by_the_distance_to_a_clearly_stronger_point(seed):
    features = random_features(np.random.default_rng(seed), 200)
    distance = np.linalg.norm(features.xy[:, None].astype(float) - features.xy, axis=2)
    is_stronger = features.response[:, None] < 0.9 * features.response.astype(float)
    radii = np.where(is_stronger, distance, np.inf).min(axis=1)
    found = selectors.Anms().select(features, None)
    assert radii[found].tolist() == sorted(radii, reverse=True)


def test_simple_rankings():
    features = random_features(np.random.default_rng(0), 100)
    by_response = np.argsort(-features.response).tolist()
    assert selectors.Strongest().select(features, None).tolist() == by_response
    assert selectors.Fs().select(features, None).tolist() == by_response[:14]
    assert (
        selectors.Largest().select(features, None).tolist() == np.argsort(-features.size).tolist()
    )


@pytest.mark.parametrize(
    ("budget", "detected", "kept"),
    [(0.1, 30, 3), (0.1, 31, 4), (1.0, 7, 7), (1, 7, 1), (500, 7, 7), (0.25, 0, 0), (None, 7, 7)],
)
def test_budgets(budget, detected, kept):
    assert allowance(budget, detected) == kept
