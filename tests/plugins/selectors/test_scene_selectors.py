from dataclasses import replace

import cv2
import numpy as np
import pytest

import keysieve
from keysieve.api import training_photographs
from keysieve_plugins.selectors.corners import sharpness
from runs import random_features
from scenes import room
from users import objects


@pytest.mark.parametrize("seed", range(5))
def test_balanced_follows_its_definition(seed):
    features = random_features(np.random.default_rng(seed), 120)
    features.xy[60:70] = features.xy[:10]
    crowding, expected = np.zeros(120), []
    for _ in range(120):
        expected.append(int(np.argmax(features.response / (1 + crowding))))
        distances = np.linalg.norm(features.xy - features.xy[expected[-1]], axis=1)
        crowding += 1 / (1 + (distances / 10) ** 2) ** 2 + 3 * (distances < 1)
        crowding[expected[-1]] = np.inf
    assert keysieve.select(features, "balanced", budget=1.0).indices.tolist() == expected


def test_balanced_ranks_all_of_many_points_whatever_the_sign_of_their_scores():
    features = random_features(np.random.default_rng(0), 9000)
    features = replace(features, response=features.response - 2)
    rows = keysieve.select(features, "balanced", budget=1.0).indices
    assert sorted(rows) == [*range(9000)] and rows[0] == features.response.argmax()


def test_a_corner_is_sharper_than_an_edge_and_than_a_corner_in_clutter():
    image = np.full((200, 300), 60, np.uint8)
    image[100:, 50:100] = image[100:, 200:250] = 160
    image[70:92, 170:230] = 255
    image[70:130, 170:192] = 0
    xy = np.array([[52, 102], [50, 150], [202, 102], [20, 20]], np.float32)
    corner, edge, cluttered, flat = sharpness(image, xy, np.full(4, 2.0))
    assert corner > 1.1 * cluttered > 100 * max(edge, flat)


@pytest.fixture(scope="module")
def views():
    return [keysieve.detect(image) for image in room()[1]]


def seen_twice(kept):
    """The share of an image's kept points that OpenCV matches to those of another."""
    matcher, found = cv2.BFMatcher(), np.zeros(len(kept[2]), bool)
    for other in (*kept[:2], *kept[3:]):
        for a, b in matcher.knnMatch(kept[2].to_cv2()[1], other.to_cv2()[1], k=2):
            found[a.queryIdx] |= a.distance < 0.6 * b.distance
    return found.mean()


@pytest.mark.parametrize("options", [{}, {"partners": 2}], ids=["all pairs", "shortlisted"])
def test_tracks_are_kept_whole(views, options):
    kept = [keysieve.select(v, "tracks", budget=32, collection=views, **options) for v in views]
    alone = [keysieve.select(each, "balanced", budget=32) for each in views]
    assert seen_twice(kept) > 0.9 > seen_twice(alone) + 0.1
    assert len(np.unique(kept[2].xy, axis=0)) == 32


def test_tracks_know_their_points_after_another_selector(views):
    whole = keysieve.select(views[2], "tracks", budget=1.0, collection=views).indices
    after = keysieve.select(views[2], ["largest", "tracks"], budget=40, collection=views).indices
    assert after.tolist() == whole[:40].tolist()


def test_an_image_without_partners_is_balanced(views):
    lone = keysieve.detect(cv2.imread(str(training_photographs()[5])))
    expected = keysieve.select(lone, "balanced", budget=50).indices
    for collection in ([*views, lone], [lone]):
        kept = keysieve.select(lone, "tracks", budget=50, collection=collection)
        assert kept.indices.tolist() == expected.tolist()


@pytest.mark.parametrize(("partners", "trains_words"), [(3, False), (2, True)])
def test_tracks_trains_words_only_to_shortlist_pairs(shell, tmp_path, partners, trains_words):
    objects(tmp_path / "photos")
    shell("select", "photos", "selector=tracks", f"selector.partners={partners}", "--to", "a.npz")
    assert (tmp_path / "outputs/cache/vocabulary").exists() == trains_words
