import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from keysieve.compute.neighbors import NeighborIndex, kmeans
from keysieve.compute.neighbors.clustering import refine_centres
from keysieve.compute.threads import using_threads
from keysieve.core.errors import KeysieveError


def cloud(count, columns=8, dtype=np.uint8):
    return np.random.default_rng(0).normal(128, 30, (count, columns)).clip(0, 255).astype(dtype)


def cost(points, centres):
    return NeighborIndex(centres).search(points, 1)[1].sum(dtype=np.float64)


def test_hand_worked_means_keep_the_form_of_the_points():
    points = np.array([[0, 0], [1, 0], [1, 3], [250, 255], [254, 255]])
    rounded, floats = kmeans(points.astype(np.uint8), 2), kmeans(points.astype(np.float64), 2)
    assert (rounded.dtype, floats.dtype) == (np.uint8, np.float32)
    assert sorted(rounded.tolist()) == [[1, 1], [252, 255]]
    np.testing.assert_allclose(sorted(floats.tolist()), [[2 / 3, 1], [252, 255]], rtol=1e-6)


def test_bits_go_by_majority():
    random = np.random.default_rng(0)
    words = random.integers(0, 256, (6, 61), np.uint8)
    noise = np.packbits(random.random((300, 61 * 8)) < 0.05, axis=1)
    centres = kmeans(np.repeat(words, 50, axis=0) ^ noise, 6, metric="hamming")
    assert sorted(centres.tolist()) == sorted(words.tolist())


@pytest.mark.parametrize("seed", range(5))
def test_separate_blobs_are_all_found(seed):
    random = np.random.default_rng(seed)
    truth = random.uniform(0, 100, (12, 6))
    centres = kmeans(np.repeat(truth, 80, axis=0) + random.normal(size=(960, 6)), 12, seed=seed)
    assert cdist(truth, centres).min(axis=1).max() < 1


def test_rounds_agree_with_scikit_learn():
    points = cloud(2000, dtype=np.float32)
    expected = KMeans(20, init=points[:20], n_init=1, max_iter=5, tol=0).fit(points)
    centres = refine_centres(points, points[:20], "l2", 0, rounds=5)
    np.testing.assert_allclose(centres, expected.cluster_centers_, atol=0.01)


def test_approximate_assignment_costs_little():
    points = cloud(30_000)
    peer = KMeans(3000, init=points[:3000].astype(np.float32), n_init=1, max_iter=3, tol=0)
    centres = refine_centres(points, points[:3000], "l2", 0, rounds=3)
    assert cost(points, centres) < 1.02 * peer.fit(points.astype(np.float32)).inertia_


@pytest.mark.parametrize("k", [16, 3000])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_only_the_seed_changes_the_result(k, dtype):
    points = cloud(9000, dtype=dtype)
    with using_threads(1):
        expected = kmeans(points, k, rounds=2)
    with using_threads(3):
        np.testing.assert_array_equal(kmeans(points, k, rounds=2), expected)
    assert not np.array_equal(kmeans(points, k, rounds=2, seed=1), expected)


@pytest.mark.parametrize("k", [10, 200])
def test_duplicates_waste_no_centre(k):
    points = np.concatenate([np.zeros((3000, 8), np.uint8), cloud(k - 1)])
    assert cost(points, kmeans(points, k)) == 0


def test_fewer_distinct_points_than_centres():
    points = np.repeat(cloud(3), 5, axis=0)
    points.flags.writeable = False
    centres = kmeans(points, 8)
    assert centres.shape == (8, 8)
    np.testing.assert_array_equal(np.unique(centres, axis=0), np.unique(points, axis=0))


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (cloud(3), {"k": 4}, "4 clusters from 3 points"),
        (cloud(3), {"k": 0}, "k must be"),
        (cloud(3), {"k": 2, "rounds": 0}, "rounds must be"),
        ([[np.nan]], {"k": 1}, "points must not hold NaN"),
    ],
)
def test_bad_input_is_explained(points, options, message):
    with pytest.raises(KeysieveError, match=message):
        kmeans(points, **options)
