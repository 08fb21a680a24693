from types import SimpleNamespace

import numpy as np
import pytest

from keysieve.api import Features, MatchedPoints, Pair, Photo, Query, RetrievalData, project
from keysieve.contracts.metrics import checked_scores
from keysieve.contracts.registry import metrics_of
from keysieve_plugins.metrics.average_precision import average_precision
from keysieve_plugins.metrics.rejection import Found
from keysieve_plugins.metrics.repeatability import repeated_points
from keysieve_plugins.tasks.matching import Matching, is_correct, ransac
from keysieve_plugins.tasks.retrieval import Retrieval, judged
from runs import random_features, walked_ap

NONE = np.array([], int)
SHIFT = np.array([[1.0, 0, 10], [0, 1, 0], [0, 0, 1]])


def all_scores(task, item, context):
    prediction, found = task.predict(item, context), {}
    for metric in metrics_of(task):
        returned = metric.score(prediction, item, context)
        found |= checked_scores(returned, metric, list(metric.labels()))
    return found, prediction


def scores(ranking, positives, junk=NONE, hard=NONE, itself=("other",), protocol="oxford"):
    database = [Photo(str(number), NONE) for number in range(len(ranking))]
    lists = (frozenset(map(str, images)) for images in (positives, junk, hard))
    query = Query("q", Photo(str(itself[0]), NONE), "g", *lists)
    data = RetrievalData(database, [query], protocol)
    found = np.array(ranking), -np.argsort(ranking)
    context = SimpleNamespace(data=data, scored_search=lambda view: found)
    return all_scores(Retrieval(), query, context)[0]


def pair_scores(reference, target, rows):
    pair = Pair(Photo("a", NONE), Photo("b", NONE), SHIFT, "g")
    matched = MatchedPoints(rows, None, reference.xy[rows[:, 0]], target.xy[rows[:, 1]])
    context = SimpleNamespace(
        stored=lambda photo: reference,
        query=lambda photo: target,
        match=lambda *photos: matched,
        rng=lambda *photos: np.random.default_rng(0),
    )
    found, prediction = all_scores(Matching(), pair, context)
    return found, is_correct(prediction, pair)


def test_average_precision_by_hand():
    assert average_precision(np.array([1])) == 0.25
    assert average_precision(np.array([0, 3, 4, 5])) == pytest.approx(0.65, abs=5e-4)


@pytest.mark.parametrize("seed", range(20))
def test_rankings_score_as_when_walked(seed):
    rng = np.random.default_rng(seed)
    ranking, (easy, hard, junk) = rng.permutation(30), np.split(rng.permutation(30)[:12], [4, 7])
    both = [*easy, *hard]
    found = scores(ranking, both, junk, hard, easy[:1], "revisited")
    assert found["map"] == found["map_medium"] == pytest.approx(walked_ap(ranking, both, junk))
    assert found["map_easy"] == pytest.approx(walked_ap(ranking, easy, [*junk, *hard]))
    assert found["map_hard"] == pytest.approx(walked_ap(ranking, hard, [*junk, *easy]))
    assert found["map_without_self"] == pytest.approx(
        walked_ap(ranking, both[1:], [*junk, easy[0]])
    )


def test_precision_and_the_ukbench_score_by_hand():
    assert scores(range(12), [0, 3], junk=[1])["precision_at_5"] == 2 / 5
    assert scores(range(12), [0, 3], junk=[1], protocol="revisited")["precision_at_5"] == 2 / 3
    assert scores(range(12), [0, 1, 3, 4], protocol="ukbench")["ns_score"] == 3
    assert scores(range(12), []) == {}


def points(xy):
    descriptors = (np.eye(8)[: len(xy)] * 100).astype(np.uint8)
    return Features(np.array(xy, np.float32).reshape(-1, 2), descriptors, (100, 100))


def test_matches_by_hand():
    reference = points([(0, 0), (0, 0), (50, 0), (0, 50), (50, 50), (20, 30), (95, 5)])
    target = points([(10, 0), (10, 0), (60, 0), (10, 50), (60, 50), (80, 80), (3, 3)])
    pairs = np.column_stack([np.arange(6)] * 2)
    found, correct = pair_scores(reference, target, pairs)
    assert correct.tolist() == [True] * 5 + [False]
    assert (found["precision"], found["inlier_ratio"]) == (5 / 6, 5 / 6)
    assert (found["correct_matches"], found["match_yield"]) == (4, 4 / 7)
    assert found["homography_auc_3px"] == pytest.approx(1, abs=1e-4)
    # One point of each image lies outside the other.
    assert (found["repeatability"], found["matching_score"], found["mma_3px"]) == (
        5 / 6,
        4 / 6,
        5 / 7,
    )


def test_the_auc_is_the_area_under_recall():
    reference = points([(0, 0), (50, 0), (0, 50), (50, 50)])
    pairs, errors, areas = np.column_stack([np.arange(4)] * 2), [0.5, 2, 7, 30], []
    for error in errors:
        target = points(reference.xy + np.array([10 + error, 0]))
        found, _ = pair_scores(reference, target, pairs)
        areas.append(found["homography_auc_10px"])
    recall = [np.mean(np.array(errors) <= limit) for limit in np.linspace(0, 10, 5001)]
    assert np.mean(areas) == pytest.approx(np.mean(recall), abs=1e-3)


def test_a_pair_without_points_scores_zero():
    empty, some = points([]), points([(1, 1)])
    none = np.empty((0, 2), int)
    found, _ = pair_scores(empty, some, none)
    assert len(found) == 14 and set(found.values()) == {0}


@pytest.mark.parametrize("seed", range(5))
def test_repeated_points_are_the_best_assignment(seed):
    from scipy.optimize import linear_sum_assignment

    first, second = np.random.default_rng(seed).random((2, 60, 2)) * 30
    is_near = np.linalg.norm(first[:, None] - second, axis=2) <= 3
    best = is_near[linear_sum_assignment(is_near, maximize=True)].sum()
    assert repeated_points(first, second) == best


def test_ransac_ignores_the_order_of_matches():
    rng = np.random.default_rng(0)
    source = random_features(rng, 60).xy
    target = (project(source, SHIFT) + rng.normal(0, 2, source.shape)).astype(np.float32)
    order = rng.permutation(60)
    first, inliers = ransac(source, target, np.random.default_rng(1))
    second, reordered = ransac(source[order], target[order], np.random.default_rng(1))
    assert np.array_equal(first, second)
    assert np.array_equal(inliers[order], reordered)


@pytest.mark.parametrize("count", [30, 100, 250])
def test_rejection_is_as_if_each_object_had_been_taken_out(count):
    rng = np.random.default_rng(count)
    database = [Photo(str(number), NONE) for number in range(10)]
    query = Query("q", database[0], "g", frozenset("012"), frozenset("3"))
    data = RetrievalData(database, [query])
    tables = rng.normal(size=(count, 10)) + np.array([9, 2, 2, 9, 0, 0, 0, 0, 0, 0])
    predictions = [judged(np.argsort(-row), row, query, data) for row in tables]
    metric = Found().calibrated(predictions)

    absent, present = tables[:, 4:].max(axis=1), np.delete(tables, [0, 3], axis=1)
    lowest = min(t for t in absent if np.mean(absent > t) <= 0.01)
    expected = (present.argmax(axis=1) < 2) & (present.max(axis=1) > lowest)
    assert [metric.score(each, query, None) for each in predictions] == expected.tolist()
    assert 0.1 < expected.mean() < 0.9
