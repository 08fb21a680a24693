"""The vector index and geometric verification, against dense and hand-made cases."""

from dataclasses import replace

import numpy as np
import pytest

from keysieve.api import PointTable, WordPoints
from keysieve.compute.cosine_index import build_index, open_index
from keysieve.stages.search_index import Reranker
from runs import random_features


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-30)


def code(words, weights=None):
    return {"words": words, "length": 40, "weights": weights}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("weighted", [False, True])
def test_the_inverted_index_is_a_tf_idf_cosine(seed, weighted):
    rng = np.random.default_rng(seed)
    images = [rng.integers(0, 35, count) for count in (0, 1, 700, *rng.integers(1, 30, 8))]
    images[2][:400] = 3  # More of one word than a byte holds.
    weights = [rng.random(len(words)) if weighted else None for words in images]
    index = open_index(build_index(map(code, images, weights)))

    stored = np.array([np.bincount(w, v, 40) for w, v in zip(images, weights, strict=True)], float)
    images_with = (stored > 0).sum(axis=0)
    idf = (1 if weighted else np.log(len(images) / np.maximum(images_with, 1))) * (images_with > 0)
    query = rng.integers(0, 40, 25)
    expected = unit(stored * idf) @ unit(np.bincount(query, minlength=40) * idf)
    assert index.scores(code(query)) == pytest.approx(expected, abs=1e-5)
    assert index.matrix().toarray() == pytest.approx(unit(stored * idf), abs=1e-5)
    assert (index.matrix() @ index.row(code(query)).T).toarray()[:, 0] == pytest.approx(
        expected, abs=1e-5
    )
    assert not index.scores(code(query[:0])).any()


def test_the_dense_index_is_a_cosine():
    vectors = np.random.default_rng(0).normal(size=(6, 9)).astype(np.float32)
    vectors[2] = 0
    index = open_index(build_index({"vector": vector} for vector in vectors))
    assert index.scores({"vector": vectors[0]}) == pytest.approx(
        unit(vectors) @ unit(vectors[0]), abs=1e-6
    )


def second_view(rng, features, true_count):
    """The first `true_count` points under one affine map, and the others anywhere."""
    turn, zoom = rng.uniform(-3, 3), rng.uniform(0.6, 1.4)
    cos, sin = np.cos(turn), np.sin(turn)
    matrix = zoom * np.array([[cos, -sin], [sin, cos]]) @ np.array([[1.1, 0.08], [0, 0.92]])
    other = random_features(rng, len(features), size=features.image_size)
    other.xy[:true_count] = (features.xy[:true_count] - 400) @ matrix.T + 400
    other.size[:true_count] = features.size[:true_count] * zoom
    other.angle[:true_count] = features.angle[:true_count] + np.degrees(turn)
    return other


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("has_frames", [True, False])
def test_verification_finds_a_planted_affine_map(seed, has_frames):
    rng = np.random.default_rng(seed)
    first = random_features(rng, 200, size=(800, 800))
    views = [first, second_view(rng, first, 60), second_view(rng, first, 0)]
    if not has_frames:
        views = [replace(view, size=None, angle=None) for view in views]
    query, *stored = (WordPoints.of(view, np.arange(200)[:, None]) for view in views)
    table = PointTable(PointTable.build(stored))
    inliers = table.inliers(query, 0)
    assert (inliers < 60).sum() >= 57
    assert (inliers >= 60).sum() <= 1
    assert len(table.inliers(query, 1)) < 6
    assert Reranker(2).inliers(np.array([1, 0]), query, table).tolist() == [len(inliers), 0]
    assert Reranker(1).inliers(np.array([1, 0]), query, table).tolist() == [0, 0]
